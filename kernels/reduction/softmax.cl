// The softmax of each row. Follows rows.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    bool is_real;
    const index_t row = row_of_item(ARGUMENTS, tile, &is_real);
    if (LANES == 1 && !is_real) return;
    const float peak = peak_of_row(ARGUMENTS, row, scratch);

    FLOATS(WIDTH) sum = 0;
    FOR_COLUMNS (column) sum += exp(LOAD_ROW(row, column) - peak);
    const float scale = 1 / over_row(sum, false, scratch);

    if (!is_real) return;
    FOR_COLUMNS (column) store_result(ARGUMENTS, 0, row, column, exp(LOAD_ROW(row, column) - peak) * scale);
}
