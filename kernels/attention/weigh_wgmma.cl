// What weigh_mma_sync.cl does, with wgmma: the left operand from registers, the right one transposed.
// Follows wgmma.cl.

FUNCTION void weigh_values(float sums[][BAND_SUMS], const uint* weights, local const uchar* values) {
    // Nothing but the multiplications may write these registers after the fence.
    UNROLL
    for (int i = 0; i < 16; ++i) asm volatile("" ::"r"(weights[i]));
    asm volatile("" : SUM_OPERANDS(sums[0]));
    BEGIN_MULTIPLIES();
    UNROLL
    for (int slice = 0; slice < 4; ++slice) {
        const uint* left = weights + slice * 4;
        asm volatile(SM_90A("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" SUM_PLACES
                            "}, {%32,%33,%34,%35}, %36, 1, 1, 1, 1;")
                     : SUM_OPERANDS(sums[0])
                     : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]),
                       "l"(swizzled_matrix(values) + slice * 16 * 8));
    }
    COMMIT_MULTIPLIES();
    COLLECT_SUMS(sums);
}
