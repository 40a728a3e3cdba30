// What copy_ptx.cl and mma_sync.cl do, in plain OpenCL C, so that tests on any device cover the addressing,
// the pipeline and the epilogue of the tensor-core kernels. It has their arithmetic too, which IS_TF32 or
// IS_SPLIT for f32, but for how sums are rounded. Follows tile.cl.

FUNCTION void copy_chunk(local uchar* to, global const void* from, bool present) {
    *(local uint4*)to = present ? *(global const uint4*)from : 0;
}

#define copy_chunk_cached copy_chunk
#define prefetch_line(from)

FUNCTION void commit_copies(void) {}

#define await_warp() barrier(CLK_LOCAL_MEM_FENCE)

FUNCTION uint count_arrival(global uint* counter, uint last) {
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    const uint before = atomic_inc(counter);
    if (before == last) atomic_xchg(counter, 0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    return before;
}

#if IS_INTEGER
FUNCTION int add_products(int sum, local const uchar* left, local const uchar* right) {
    for (int i = 0; i < 16; ++i) sum += (LEFT_TYPE)left[i] * (RIGHT_TYPE)right[i];
    return sum;
}
#elif IS_TF32 || IS_SPLIT
FUNCTION float4 cut_to_tf32(float4 values) { return as_float4(as_uint4(values) & 0xffffe000); }
FUNCTION float4 round_to_bf16(float4 values) { return widen_bf16x4(narrow_bf16x4(values)); }

// The high parts, and then the low ones.
FUNCTION float8 parts_of(float4 values) {
    const float largest_bf16 = as_float(0x7f7f0000);
    if (!IS_SPLIT) return (float8)(cut_to_tf32(as_float4(as_uint4(values) + 0x1000)), (float4)0);
    const float4 high = IS_TF32 ? cut_to_tf32(clamp(values, -FLT_MAX, FLT_MAX))
                                : round_to_bf16(clamp(values, -largest_bf16, largest_bf16));
    return (float8)(high, IS_TF32 ? cut_to_tf32(values - high) : round_to_bf16(values - high));
}

FUNCTION float add_products(float sum, local const uchar* left, local const uchar* right) {
    const float8 lefts = parts_of(*(local const float4*)left), rights = parts_of(*(local const float4*)right);
    // Unlike a product on its own, one inside `fma` cannot overflow against an infinite sum.
    float4 sums = IS_SPLIT ? fma(lefts.lo, rights.hi, lefts.hi * rights.lo) : 0;
    sums = fma(lefts.lo, rights.lo, sums);
    return sum + sums.x + sums.y + sums.z + sums.w;
}
#else
FUNCTION float add_products(float sum, local const uchar* left, local const uchar* right) {
    const float8 products =
        WIDEN(LEFT_TYPE, 8, *(local const uint4*)left) * WIDEN(LEFT_TYPE, 8, *(local const uint4*)right);
    return sum + dot(products.lo + products.hi, (float4)1);
}
#endif

// The place in the tile of one of a lane's sums.
#define SUM_ROW(band, sum) (BAND_ROW(band) + LANE / 4 + (sum) / 2 % 2 * 8)
#define SUM_COLUMN(sum) (WARP_COLUMN + (sum) / 4 * 8 + LANE % 4 * 2 + (sum) % 2)

FUNCTION void multiply(SUM_TYPE sums[][BAND_SUMS], local const uchar* left, local const uchar* right,
                       int slices) {
    NO_UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS; ++i) {
        const int band = i / BAND_SUMS, sum = i % BAND_SUMS;
        NO_UNROLL
        for (int chunk = 0; chunk < 2 * slices; ++chunk)
            sums[band][sum] = add_products(sums[band][sum], left + SWIZZLED(SUM_ROW(band, sum), chunk),
                                           right + SWIZZLED(SUM_COLUMN(sum), chunk));
    }
}

#define AWAIT_COPIES(pending)
#define PUBLISH_COPIES()
#define AWAIT_MULTIPLIES(pending)
#define COLLECT_SUMS(sums)
