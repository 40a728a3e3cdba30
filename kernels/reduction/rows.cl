// For kernels that take statistics of each of ROWS rows of COLUMNS elements, and then rewrite the row.
// LANES neighbouring items, a power of two, share a row. WIDTH divides COLUMNS. Follows shuffle.cl.

#define FOR_COLUMNS(column)                                                                                  \
    COLUMN_LOOP                                                                                              \
    for (index_t turn = 0, column = ITEM % LANES * WIDTH; turn < CEIL_DIVIDE(COLUMNS, LANES * WIDTH);        \
         ++turn, column += LANES * WIDTH)                                                                    \
        if (COLUMNS % (LANES * WIDTH) == 0 || column < COLUMNS)
#define LOAD_ROW(row, column) LOAD(INPUT_TYPE, WIDTH, input + INPUT_AT(row, column))

// Items beyond the last row repeat it without storing, so that all reach the barriers.
FUNCTION index_t row_of_item(PARAMETERS, index_t tile, bool* is_real) {
    const index_t row = tile * (ITEMS / LANES) + ITEM / LANES;
    *is_real = row < ROWS;
    return min(row, (index_t)(ROWS - 1));
}

#define JOINED(a, b) (take_maximum ? fmax(a, b) : (a) + (b))
#define SHUFFLED_LANES (LANES < SUB_GROUP ? LANES : SUB_GROUP)

// The maximum or the sum of what all items of a row hold.
FUNCTION float over_row(FLOATS(WIDTH) values, bool take_maximum, local uchar* scratch) {
    float lanes[WIDTH];
    TO_LANES(WIDTH, values, lanes);
    float result = lanes[0];
    UNROLL
    for (int lane = 1; lane < WIDTH; ++lane) result = JOINED(result, lanes[lane]);
    UNROLL
    for (int distance = SHUFFLED_LANES / 2; distance > 0; distance /= 2)
        result = JOINED(result, shuffled(result, distance));

    // Runs of `agreeing` items hold the same by now. A round through local memory joins up to 16 of them.
    UNROLL
    for (int agreeing = SHUFFLED_LANES; agreeing < LANES; agreeing *= 16) {
        const int span = LANES < 16 * agreeing ? LANES : 16 * agreeing;
        ((local float*)scratch)[ITEM] = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        local const float* runs = (local const float*)scratch + (ITEM & -span);
        result = runs[0];
        UNROLL
        for (int run = agreeing; run < span; run += agreeing) result = JOINED(result, runs[run]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return result;
}
