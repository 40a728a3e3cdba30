// What copy_ptx.cl and mma_sync.cl do, in plain OpenCL C, so that tests on any device cover the addressing,
// the pipeline and the epilogue of the tensor-core kernels. Follows tile.cl.

FUNCTION void copy_chunk(local uchar* to, global const f16* from, bool present) {
    *(local f16x8*)to = present ? STORED(f16, 8, from) : 0;
}

#define copy_chunk_cached copy_chunk
#define prefetch_line(from)

FUNCTION void commit_copies(void) {}

FUNCTION uint count_arrival(global uint* counter, uint last) {
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    const uint before = atomic_inc(counter);
    if (before == last) atomic_xchg(counter, 0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    return before;
}

FUNCTION float multiply_chunks(local const uchar* left, local const uchar* right) {
    const float8 products = widen_f16x8(*(local const f16x8*)left) * widen_f16x8(*(local const f16x8*)right);
    return dot(products.lo + products.hi, (float4)1);
}

// The place in the tile of one of a lane's sums.
#define SUM_ROW(band, sum) (BAND_ROW(band) + LANE / 4 + (sum) / 2 % 2 * 8)
#define SUM_COLUMN(sum) (WARP_COLUMN + (sum) / 4 * 8 + LANE % 4 * 2 + (sum) % 2)

FUNCTION void multiply(float sums[][BAND_SUMS], local const uchar* left, local const uchar* right,
                       int slices) {
    NO_UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS; ++i) {
        const int band = i / BAND_SUMS, sum = i % BAND_SUMS;
        NO_UNROLL
        for (int chunk = 0; chunk < 2 * slices; ++chunk)
            sums[band][sum] += multiply_chunks(left + SWIZZLED(SUM_ROW(band, sum), chunk),
                                               right + SWIZZLED(SUM_COLUMN(sum), chunk));
    }
}

#define AWAIT_COPIES(pending)
#define PUBLISH_COPIES()
#define AWAIT_MULTIPLIES(pending)
#define COLLECT_SUMS(sums)
