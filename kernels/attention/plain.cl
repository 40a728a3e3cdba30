// Attention with one item for each RESULTS neighbouring columns of a row. Queries and keys are aligned runs
// of DEPTH_WIDTH, and WIDTH divides both RESULTS and COLUMNS. Follows attention.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t parts = CEIL_DIVIDE(COLUMNS, RESULTS), item = tile * ITEMS + ITEM;
    const index_t first_column = item % parts * RESULTS, row = item / parts % QUERIES,
                  head = item / parts / QUERIES;
    if (head >= HEADS) return;

    FLOATS(WIDTH) sums[RESULTS / WIDTH] = {0};
    float peak = -FLT_MAX, total = 0;
    for (index_t other = 0; other < KEYS; ++other) {
        FLOATS(DEPTH_WIDTH) products = 0;
        for (index_t depth = 0; depth < DEPTH; depth += DEPTH_WIDTH)
            products += LOAD(QUERY_TYPE, DEPTH_WIDTH, query + QUERY_AT(head, row, depth)) *
                        LOAD(KEY_TYPE, DEPTH_WIDTH, key + KEY_AT(head, other, depth));
        float lanes[DEPTH_WIDTH], score = 0;
        TO_LANES(DEPTH_WIDTH, products, lanes);
        UNROLL
        for (int lane = 0; lane < DEPTH_WIDTH; ++lane) score += lanes[lane];
        score *= SCALE;
#if HAS_MASK
        score += MASK_OF(head, row, other);
#endif
        const float new_peak = fmax(peak, score), decay = exp(peak - new_peak),
                    weight = exp(score - new_peak);
        peak = new_peak;
        total = total * decay + weight;
        UNROLL
        for (int i = 0; i < RESULTS / WIDTH; ++i) {
            const index_t column = min(first_column + i * WIDTH, (index_t)COLUMNS - WIDTH);
            sums[i] =
                sums[i] * decay + weight * LOAD(VALUE_TYPE, WIDTH, value + VALUE_AT(head, other, column));
        }
    }
    UNROLL
    for (int i = 0; i < RESULTS / WIDTH; ++i)
        if (first_column + i * WIDTH < COLUMNS)
            store_result(ARGUMENTS, head, row, first_column + i * WIDTH, sums[i] / fmax(total, FLT_MIN));
}
