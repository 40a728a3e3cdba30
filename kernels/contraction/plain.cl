// A contraction with one item for each result, which has SUMS_PER_RESULT: the specification of the faster
// tiers.

FUNCTION ACCUMULATOR sum_at(PARAMETERS, index_t batch, index_t row, index_t column) {
    const Row located = locate_row(ARGUMENTS, batch, row);
    ACCUMULATOR sum = 0;
    for (index_t depth = 0; depth < DEPTH; ++depth) {
        global const LEFT_TYPE* address;
        if (locate_left(ARGUMENTS, located, depth, &address))
            sum += (ACCUMULATOR)LOAD(LEFT_TYPE, 1, address) *
                   (ACCUMULATOR)LOAD(RIGHT_TYPE, 1, right + RIGHT_AT(batch, column, depth));
    }
    return sum;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uindex_t first = (uindex_t)(tile * ITEMS + ITEM) * SUMS_PER_RESULT;
    const index_t column = first % COLUMNS, row = first / COLUMNS % ROWS, batch = first / COLUMNS / ROWS;
    if (batch >= BATCHES) return;

    const ACCUMULATOR sum = sum_at(ARGUMENTS, batch, row, column);
#if SUMS_PER_RESULT == 1
    store_result(ARGUMENTS, batch, row, column, sum);
#else
    store_result(ARGUMENTS, batch, row, column, (float2)(sum, sum_at(ARGUMENTS, batch, row, column + 1)));
#endif
}
