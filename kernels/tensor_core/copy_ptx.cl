// Copies from global to local memory that run in the background, on NVIDIA sm_80 and later. On
// Turing they are ordinary loads and stores.

// A local pointer is an offset into shared memory.
#define SHARED(pointer) ((uint)(size_t)(pointer))

#if USE_PTX
// Copies 16 bytes or, unless `present`, writes zeros and reads nothing.
FUNCTION void copy_chunk(local uchar* to, global const void* from, bool present) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SHARED(to)), "l"(from),
                 "r"(present ? 16 : 0));
}

// The same through the L1 cache, for bytes that this compute unit will soon copy again.
FUNCTION void copy_chunk_cached(local uchar* to, global const void* from, bool present) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(SHARED(to)), "l"(from),
                 "r"(present ? 16 : 0));
}

FUNCTION void commit_copies(void) { asm volatile("cp.async.commit_group;"); }

// Waits until only the last `pending` commits of this item are unfinished.
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
#else
FUNCTION void copy_chunk(local uchar* to, global const void* from, bool present) {
    *(local uint4*)to = present ? *(global const uint4*)from : 0;
}

FUNCTION void copy_chunk_cached(local uchar* to, global const void* from, bool present) {
    copy_chunk(to, from, present);
}

FUNCTION void commit_copies(void) {}

#define AWAIT_COPIES(pending)
#endif

// Brings 128 bytes into the L2 cache.
FUNCTION void prefetch_line(global const void* from) { asm volatile("prefetch.global.L2 [%0];" ::"l"(from)); }

// Loads a warp's fragments of 16 x 16 halves, each lane naming one run of 8.
#define LOAD_MATRICES(to, from)                                                                              \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"                             \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                                        \
                 : "r"(SHARED(from)))

FUNCTION float from_lane_at(float value, int distance) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(distance));
    return value;
}

// A bit for each lane of the warp.
FUNCTION uint lanes_with(bool condition) {
    uint lanes;
    asm volatile("{ .reg .pred own; setp.ne.u32 own, %1, 0; vote.sync.ballot.b32 %0, own, -1; }"
                 : "=r"(lanes)
                 : "r"((uint)condition));
    return lanes;
}

FUNCTION void await_warp(void) { asm volatile("bar.warp.sync -1;" ::: "memory"); }

// Counts from 0 up to `last`, and then begins again. Whoever gets `last` sees the stores of those before.
FUNCTION uint count_arrival(global uint* counter, uint last) {
    uint before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(counter), "r"(last)
                 : "memory");
    return before;
}
