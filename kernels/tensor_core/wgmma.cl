// The multiplication of tensor_core/contraction.cl with Hopper's wgmma, which a warpgroup of four warps
// starts and which runs in the background. The host spells out a band's registers as SUM_PLACES and
// SUM_OPERANDS(band), and the rest of the instruction as WGMMA_FORM and MATRIX_PLACES.
// Follows tile.cl and copy_ptx.cl.

// The driver compiles for sm_90, which lacks these instructions. So they pass through it as comments, and
// src/device/ptx.cpp frees them and retargets the result.
#define SM_90A(instruction) "//sm_90a " instruction "\n"

// The shuffle tells the compiler that all lanes have the same number.
FUNCTION int this_warpgroup(void) {
    int number;
    asm("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(number) : "r"(ITEM >> 7));
    return ITEMS == 128 ? 0 : number & 7;
}

// A descriptor counts its address in chunks of 16 bytes. Without clusters, it has no bits above those.
#define FIRST_CHUNK(start) (SHARED(start) >> 4)

// An operand so many chunks after `start`, with the 128-byte swizzle and 1024 bytes between groups of eight
// rows.
FUNCTION ulong swizzled_matrix(local const uchar* start, int chunks) {
    return as_ulong((uint2)(FIRST_CHUNK(start) + chunks + (1U << 16), 64U | 1U << 30));
}

// The flags add to the sums, leave floats their signs, and do not transpose those of 16 bits.
#if IS_INTEGER
#define MATRIX_FLAGS ", 1;"
#elif IS_TF32
#define MATRIX_FLAGS ", 1, 1, 1;"
#else
#define MATRIX_FLAGS ", 1, 1, 1, 0, 0;"
#endif
#define BEGIN_MULTIPLIES() asm volatile(SM_90A("wgmma.fence.sync.aligned;"))
#define MULTIPLY_BAND(band, left, right)                                                                     \
    asm volatile(                                                                                            \
        SM_90A("wgmma.mma_async.sync.aligned." WGMMA_FORM " {" SUM_PLACES "}, " MATRIX_PLACES MATRIX_FLAGS)  \
        : SUM_OPERANDS(band)                                                                                 \
        : "l"(left), "l"(right))
#define COMMIT_MULTIPLIES() asm volatile(SM_90A("wgmma.commit_group.sync.aligned;"))

FUNCTION void multiply(SUM_TYPE sums[][BAND_SUMS], local const uchar* left, local const uchar* right,
                       int slices) {
    local const uchar* const lefts = left + this_warpgroup() % (WARPS_DOWN / 4) * 64 * 128;
    local const uchar* const rights = right + WARP_COLUMN * 128;
    BEGIN_MULTIPLIES();
    UNROLL
    for (int slice = 0; slice < slices; ++slice) {
        UNROLL
        for (int band = 0; band < BANDS; ++band)
            MULTIPLY_BAND(sums[band], swizzled_matrix(lefts, band * WARPS_DOWN * 16 * 8 + slice * 2),
                          swizzled_matrix(rights, slice * 2));
    }
    COMMIT_MULTIPLIES();
}

// Makes this item's finished copies visible to the tensor cores.
#define PUBLISH_COPIES() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define AWAIT_MULTIPLIES(pending)                                                                            \
    asm volatile(SM_90A("wgmma.wait_group.sync.aligned %0;")::"n"(pending) : "memory")
// Keeps the compiler from moving work on these sums past a fence or a wait.
#define PIN_SUMS(sums, bands)                                                                                \
    UNROLL                                                                                                   \
    for (int band = 0; band < (bands); ++band) asm volatile("" : SUM_OPERANDS(sums[band]))
#define COLLECT_SUMS(sums)                                                                                   \
    AWAIT_MULTIPLIES(0);                                                                                     \
    PIN_SUMS(sums, BANDS)
