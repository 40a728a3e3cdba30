// The rows of mma_sync.cl. A step meets 32 chunks of a column's weights, each 16 bytes of weights of BITS
// bits. A lane multiplies two of those chunks, four apart, by the vectors of 8 halves that one row has for
// them.
//
// One of stage_rows.cl and stream_rows.cl supplies the vectors, and takes ROWS_VECTORS of local memory:
//     open_rows     once the inputs exist, and before a barrier
//     begin_slab    before each SLAB_STEPS steps
//     take_step     gives a step's rows, and left_vector one of the lane's vectors from those
// Follows matvec.cl and warp_halves.cl.

#define CHUNK_VECTORS (16 / BITS)
#define STEP_DEPTH (32 * CHUNK_VECTORS * 8)
#define STEPS CEIL_DIVIDE(DEPTH, STEP_DEPTH)
#define LANE_ROW min(LANE / 4, ROWS - 1)

// The even words will meet the first two pairs of weights that a chunk gives, and the odd words the next two.
FUNCTION uint4 in_order(uint4 words) {
    const uint4 lows = words & 0xffff, highs = words & 0xffff0000;
    if (BITS == 4) return (uint4)(lows.xy | words.zw << 16, words.xy >> 16 | highs.zw);
    if (BITS == 8) return (uint4)(lows.xz | words.yw << 16, words.xz >> 16 | highs.yw);
    return words.xzyw;
}
