// Reduces each line with COMBINE, starting from NEUTRAL; a MEAN is then divided by the count. Follows
// lines.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t line = LINE_OF(tile);
    if (line >= LINES) return;
    SCALAR result = NEUTRAL;
    for (index_t index = 0; index < LENGTH; ++index) {
        const SCALAR value = ELEMENT(line, index);
        result = COMBINE(result, value);
    }
    store_result(ARGUMENTS, 0, line, 0, MEAN ? result / max((long)LENGTH, 1L) : result);
}
