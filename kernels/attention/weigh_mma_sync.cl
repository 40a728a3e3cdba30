// Adds weights[16 x 64], which a warp holds as pairs of halves in the order of its sums, times
// values[64 x 64] to the warp's sums. Follows mma_sync.cl.

FUNCTION void weigh_values(float sums[][BAND_SUMS], const uint* weights, local const uchar* values) {
    UNROLL
    for (int slice = 0; slice < 4; ++slice) {
        UNROLL
        for (int pair = 0; pair < 4; ++pair) {
            uint rights[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(rights[0]), "=r"(rights[1]), "=r"(rights[2]), "=r"(rights[3])
                         : "r"(SHARED(values + SWIZZLED(slice * 16 + LANE % 16, pair * 2 + LANE / 16))));
            multiply_fragments(sums[0] + pair * 8, weights + slice * 4, rights);
            multiply_fragments(sums[0] + pair * 8 + 4, weights + slice * 4, rights + 2);
        }
    }
}
