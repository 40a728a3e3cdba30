// For kernels that take statistics of each of ROWS rows of COLUMNS elements, and then rewrite the row.
// LANES neighbouring items, a power of two, share a row. WIDTH divides COLUMNS.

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

// The maximum or the sum of what all items of a row hold.
FUNCTION float over_row(FLOATS(WIDTH) values, bool take_maximum, local uchar* scratch) {
    float lanes[WIDTH];
    TO_LANES(WIDTH, values, lanes);
    float result = lanes[0];
    UNROLL
    for (int lane = 1; lane < WIDTH; ++lane)
        result = take_maximum ? fmax(result, lanes[lane]) : result + lanes[lane];

    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        float other;
#if USE_PTX && LANES <= 32
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(result), "r"(distance));
#else
        ((local float*)scratch)[ITEM] = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        other = ((local float*)scratch)[ITEM ^ distance];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        result = take_maximum ? fmax(result, other) : result + other;
    }
    return result;
}
