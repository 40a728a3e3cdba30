// Reduces each line with COMBINE, starting from NEUTRAL; a MEAN is then divided by the count. Follows
// lines.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t line = LINE_OF(tile);
    SCALAR result = NEUTRAL;
    if (line < LINES) {
        for (index_t index = LANE; index < LENGTH; index += LANES) {
            const SCALAR value = ELEMENT(line, index);
            result = COMBINE(result, value);
        }
    }
#if LANES > 1
    local SCALAR* const partial = (local SCALAR*)scratch + ITEM;
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        if (LANE >= distance && LANE < 2 * distance) *partial = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LANE < distance) result = COMBINE(result, partial[distance]);
    }
#endif
    if (line < LINES && LANE == 0)
        store_result(ARGUMENTS, 0, line, 0, MEAN ? result / max((long)LENGTH, 1L) : result);
}
