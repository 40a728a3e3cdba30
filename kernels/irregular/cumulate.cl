// The running result of COMBINE along each line, starting from NEUTRAL, from the end if REVERSE, and without
// the element itself if EXCLUSIVE. Follows lines.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t line = LINE_OF(tile);
    if (line >= LINES) return;
    SCALAR before = NEUTRAL;
    for (index_t step = 0; step < LENGTH; ++step) {
        const index_t index = REVERSE ? LENGTH - 1 - step : step;
        const SCALAR value = ELEMENT(line, index), after = COMBINE(before, value);
        store_result(ARGUMENTS, 0, line, index, EXCLUSIVE ? before : after);
        before = after;
    }
}
