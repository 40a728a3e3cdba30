// For kernels that take statistics of each of ROWS rows of COLUMNS elements, and then rewrite the row.
// LANES items, a power of two, share a row. They are neighbours, unless the rows INTERLEAVE in memory: then
// neighbouring items take neighbouring rows. WIDTH divides COLUMNS. If a row IS_SHORT, its loops are
// unrolled, so that the later ones find it in registers. Otherwise they begin with LONG_LOOP. Follows
// shuffle.cl.

#define GROUP_ROWS (ITEMS / LANES)
#define LANE_PITCH (INTERLEAVE ? GROUP_ROWS : 1)
#define ROW_SPAN (LANES * LANE_PITCH)

#define FIRST_COLUMN (ITEM / LANE_PITCH % LANES * WIDTH)
#if IS_SHORT
#define FOR_COLUMNS(column)                                                                                  \
    UNROLL                                                                                                   \
    for (index_t turn = 0, column = FIRST_COLUMN; turn < CEIL_DIVIDE(COLUMNS, LANES * WIDTH);                \
         ++turn, column += LANES * WIDTH)                                                                    \
        if (COLUMNS % (LANES * WIDTH) == 0 || column < COLUMNS)
#else
#define FOR_COLUMNS(column)                                                                                  \
    LONG_LOOP                                                                                                \
    for (index_t turn = 0, column = FIRST_COLUMN; column < COLUMNS; ++turn, column += LANES * WIDTH)
#endif
#define LOAD_ROW(row, column) LOAD(INPUT_TYPE, WIDTH, input + INPUT_AT(row, column))

// Items beyond the last row repeat it without storing, so that all reach the barriers. With one lane there
// are none, and they should leave at once, since a CPU would run them in turn.
FUNCTION index_t row_of_item(PARAMETERS, index_t tile, bool* is_real) {
    const index_t row = tile * GROUP_ROWS + (INTERLEAVE ? ITEM % GROUP_ROWS : ITEM / LANES);
    *is_real = row < ROWS;
    return min(row, (index_t)(ROWS - 1));
}

#define JOINED(a, b) (take_maximum ? fmax(a, b) : (a) + (b))
#define SHUFFLED_SPAN (ROW_SPAN < SUB_GROUP ? ROW_SPAN : SUB_GROUP)

// The maximum or the sum of what all items of a row hold.
FUNCTION float over_row(FLOATS(WIDTH) values, bool take_maximum, local uchar* scratch) {
    float lanes[WIDTH];
    TO_LANES(WIDTH, values, lanes);
    float result = lanes[0];
    UNROLL
    for (int lane = 1; lane < WIDTH; ++lane) result = JOINED(result, lanes[lane]);
    UNROLL
    for (int distance = SHUFFLED_SPAN / 2; distance >= LANE_PITCH; distance /= 2)
        result = JOINED(result, shuffled(result, distance));

    // In runs of `agreeing` items, a row's hold the same by now. A round through local memory joins up to 16.
    UNROLL
    for (int agreeing = LANE_PITCH > SHUFFLED_SPAN ? LANE_PITCH : SHUFFLED_SPAN; agreeing < ROW_SPAN;
         agreeing *= 16) {
        const int span = ROW_SPAN < 16 * agreeing ? ROW_SPAN : 16 * agreeing;
        ((local float*)scratch)[ITEM] = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        local const float* runs = (local const float*)scratch + (ITEM & -span) + ITEM % LANE_PITCH;
        result = runs[0];
        UNROLL
        for (int run = agreeing; run < span; run += agreeing) result = JOINED(result, runs[run]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return result;
}

FUNCTION float peak_of_row(PARAMETERS, index_t row, local uchar* scratch) {
    FLOATS(WIDTH) largest = -INFINITY;
    FOR_COLUMNS (column) largest = fmax(largest, LOAD_ROW(row, column));
    return over_row(largest, true, scratch);
}
