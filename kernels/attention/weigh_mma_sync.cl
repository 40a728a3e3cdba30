// Adds weights[16 x keys], which a warp holds as pairs of halves in the order of its sums, times
// values[keys x COLUMNS] to the warp's sums. Follows mma_sync.cl and online_softmax.cl.

FUNCTION void weigh_values(float sums[][BAND_SUMS], const uint* weights, local const uchar* values,
                           int keys) {
    UNROLL
    for (int slice = 0; slice < 4; ++slice) {
        if (slice * 16 >= keys) continue;
        UNROLL
        for (int pair = 0; pair < CEIL_DIVIDE(COLUMNS, 16); ++pair) {
            const int chunk = SWIZZLED(slice * 16 + LANE % 16, pair % 4 * 2 + LANE / 16);
            uint rights[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(rights[0]), "=r"(rights[1]), "=r"(rights[2]), "=r"(rights[3])
                         : "r"(SHARED(BLOCK(values, pair / 4) + chunk)));
            multiply_fragments(&SUM(sums, pair * 8), weights + slice * 4, rights);
            multiply_fragments(&SUM(sums, pair * 8 + 4), weights + slice * 4, rights + 2);
        }
    }
}
