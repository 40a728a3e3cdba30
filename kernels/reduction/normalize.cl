// Gives each row a mean square of 1, and if it CENTERS a mean of 0. The variance is taken about the mean, in
// a second pass, since a sum of squares loses it when the mean is large. In a megakernel, it
// PRELOADS_OPERANDS that are weights. Follows rows.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    bool is_real;
    const index_t row = row_of_item(ARGUMENTS, tile, &is_real);
#if PRELOADS_OPERANDS
    Operands operands[CEIL_DIVIDE(COLUMNS, LANES * WIDTH)];
    FOR_COLUMNS (column) operands[turn] = fetch_operands(ARGUMENTS, 0, row, column);
    AWAIT_INPUTS();
#define OPERANDS(column) operands[turn]
#else
#define OPERANDS(column) fetch_operands(ARGUMENTS, 0, row, column)
#endif
    if (LANES == 1 && !is_real) return;

#if CENTERS
    FLOATS(WIDTH) sum = 0;
    FOR_COLUMNS (column) sum += LOAD_ROW(row, column);
    const float mean = over_row(sum, false, scratch) / COLUMNS;
#else
    const float mean = 0;
#endif

    FLOATS(WIDTH) squares = 0;
    FOR_COLUMNS (column) {
        const FLOATS(WIDTH) deviation = LOAD_ROW(row, column) - mean;
        squares += deviation * deviation;
    }
    const float scale = rsqrt(over_row(squares, false, scratch) / COLUMNS + EPSILON);

    if (!is_real) return;
    FOR_COLUMNS (column)
        finish_result(ARGUMENTS, 0, row, column, (LOAD_ROW(row, column) - mean) * scale, OPERANDS(column));
}
