// What weigh_mma_sync.cl does, with wgmma. The last block may have fewer than 64 columns, and its instruction
// has LAST_FORM and LAST_PLACES. Follows wgmma.cl and online_softmax.cl.

// sums[64 x 64] = left[64 x 16], from registers, * right[16 x 64], plus the sums if it `adds`.
#define MULTIPLY_REGISTERS(form, places, sums, left, right, is_transposed, adds)                             \
    asm volatile(SM_90A("{ .reg .pred adds; setp.ne.b32 adds, %37, 0; "                                      \
                        "wgmma.mma_async.sync.aligned." form " {" places                                     \
                        "}, {%32,%33,%34,%35}, %36, adds, 1, 1, " #is_transposed "; }")                      \
                 : SUM_OPERANDS(sums)                                                                        \
                 : "r"((left)[0]), "r"((left)[1]), "r"((left)[2]), "r"((left)[3]), "l"(right),               \
                   "r"((int)(adds)))

FUNCTION void weigh_values(float sums[][BAND_SUMS], const uint* weights, local const uchar* values,
                           int keys) {
    // Nothing but the multiplications may write these registers after the fence.
    UNROLL
    for (int i = 0; i < BAND_SUMS / 2; ++i)
        if (i / 4 * 16 < keys) asm volatile("" ::"r"(weights[i]));
    PIN_SUMS(sums, COLUMN_BLOCKS);
    BEGIN_MULTIPLIES();
    UNROLL
    for (int slice = 0; slice < 4; ++slice) {
        if (slice * 16 >= keys) continue;
        UNROLL
        for (int block = 0; block < COLUMN_BLOCKS; ++block) {
            const ulong right = swizzled_matrix(values, (block * 64 + slice * 16) * 8);
            if (block < COLUMN_BLOCKS - 1)
                MULTIPLY_REGISTERS(WGMMA_FORM, SUM_PLACES, sums[block], weights + slice * 4, right, 1, true);
            else
                MULTIPLY_REGISTERS(LAST_FORM, LAST_PLACES, sums[block], weights + slice * 4, right, 1, true);
        }
    }
    COMMIT_MULTIPLIES();
    AWAIT_MULTIPLIES(0);
    PIN_SUMS(sums, COLUMN_BLOCKS);
}
