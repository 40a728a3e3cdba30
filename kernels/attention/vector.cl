// Attention for CPUs. One item takes LANES queries of a head, one in each lane of its vectors, so that
// nothing is ever summed across lanes. It meets the keys BLOCK at a time.
// DEPTH and COLUMNS are constants. Follows attention.cl.

#define BLOCK 8
// Rows and keys beyond the edge repeat the last one.
#define ROW_OF(lane) min(first_row + lane, (index_t)QUERIES - 1)
#define KEY_OF(i) (KEYS % BLOCK == 0 ? first_key + i : min(first_key + i, (index_t)KEYS - 1))

typedef union {
    FLOATS(LANES) all;
    float each[LANES];
} Lanes;

FUNCTION void score_keys(PARAMETERS, index_t head, index_t first_row, index_t first_key, const Lanes* queries,
                         FLOATS(LANES) * scores) {
    for (int depth = 0; depth < DEPTH; ++depth) {
        UNROLL
        for (int i = 0; i < BLOCK; ++i)
            scores[i] += queries[depth].all * LOAD(KEY_TYPE, 1, key + KEY_AT(head, KEY_OF(i), depth));
    }
    Lanes masks[BLOCK] = {0};
#if HAS_MASK
    for (int lane = 0; lane < LANES; ++lane)
        for (int i = 0; i < BLOCK; ++i) masks[i].each[lane] = MASK_OF(head, ROW_OF(lane), KEY_OF(i));
#endif
    UNROLL
    for (int i = 0; i < BLOCK; ++i)
        scores[i] = first_key + i < KEYS ? scores[i] * SCALE + masks[i].all : -INFINITY;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t head = tile / CEIL_DIVIDE(QUERIES, LANES),
                  first_row = tile % CEIL_DIVIDE(QUERIES, LANES) * LANES;
    Lanes queries[DEPTH], sums[COLUMNS] = {0};
    for (int lane = 0; lane < LANES; ++lane)
        for (int depth = 0; depth < DEPTH; ++depth)
            queries[depth].each[lane] = LOAD(QUERY_TYPE, 1, query + QUERY_AT(head, ROW_OF(lane), depth));

    FLOATS(LANES) peak = -FLT_MAX, total = 0;
    for (index_t first_key = 0; first_key < KEYS; first_key += BLOCK) {
        FLOATS(LANES) weights[BLOCK] = {0}, old_peak = peak;
        score_keys(ARGUMENTS, head, first_row, first_key, queries, weights);
        UNROLL
        for (int i = 0; i < BLOCK; ++i) peak = weights[i] > peak ? weights[i] : peak;
        const FLOATS(LANES) decay = exp(old_peak - peak);
        total *= decay;
        UNROLL
        for (int i = 0; i < BLOCK; ++i) total += weights[i] = exp(weights[i] - peak);
        for (int column = 0; column < COLUMNS; ++column) {
            FLOATS(LANES) sum = sums[column].all * decay;
            UNROLL
            for (int i = 0; i < BLOCK; ++i)
                sum += weights[i] * LOAD(VALUE_TYPE, 1, value + VALUE_AT(head, KEY_OF(i), column));
            sums[column].all = sum;
        }
    }

    for (int column = 0; column < COLUMNS; ++column) sums[column].all /= total == 0 ? 1 : total;
    for (int lane = 0; lane < LANES && first_row + lane < QUERIES; ++lane)
        for (int column = 0; column < COLUMNS; ++column)
            store_result(ARGUMENTS, head, first_row + lane, column, sums[column].each[lane]);
}
