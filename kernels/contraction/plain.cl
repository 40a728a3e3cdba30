// A contraction with one item for each result: the specification of the faster tiers.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t element = tile * ITEMS + ITEM;
    const index_t column = element % COLUMNS, row = element / COLUMNS % ROWS,
                  batch = element / COLUMNS / ROWS;
    if (batch >= BATCHES) return;

    const Row located = locate_row(ARGUMENTS, batch, row);
    ACCUMULATOR sum = 0;
    for (index_t depth = 0; depth < DEPTH; ++depth) {
        global const LEFT_TYPE* address;
        if (locate_left(ARGUMENTS, located, depth, &address))
            sum += (ACCUMULATOR)LOAD(LEFT_TYPE, 1, address) *
                   (ACCUMULATOR)LOAD(RIGHT_TYPE, 1, right + RIGHT_AT(batch, column, depth));
    }
    store_result(ARGUMENTS, batch, row, column, sum);
}
