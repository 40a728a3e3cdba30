// The logarithm of the softmax of each row. Follows rows.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    bool is_real;
    const index_t row = row_of_item(ARGUMENTS, tile, &is_real);
    if (LANES == 1 && !is_real) return;
    const float peak = peak_of_row(ARGUMENTS, row, scratch);

    // The peak's own 1 stays out of the sum, in which it would swallow small terms.
    FLOATS(WIDTH) peaks = 0, others = 0;
    FOR_COLUMNS (column) {
        const FLOATS(WIDTH) shifted = LOAD_ROW(row, column) - peak;
        peaks = shifted == 0.0f ? peaks + 1 : peaks;
        others = shifted == 0.0f ? others : others + exp(shifted);
    }
    const float ties = over_row(peaks, false, scratch) - 1;
    const float logarithm = log1p(over_row(others, false, scratch) + ties);

    if (!is_real) return;
    FOR_COLUMNS (column) store_result(ARGUMENTS, 0, row, column, LOAD_ROW(row, column) - peak - logarithm);
}
