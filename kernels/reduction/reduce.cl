// A reduction that starts from NEUTRAL; a MEAN is then divided by the count. The elements may be taken as
// SQUARES, and if it HAS_CENTERS, as those of their distances from one for each result. Follows lanes.cl.

FUNCTION RESULTS reduce_own(PARAMETERS, index_t kept) {
#if HAS_CENTERS
    float lanes[LOADED];
    UNROLL
    for (int i = 0; i < LOADED; ++i) lanes[i] = READ_CENTERS(CENTERS_AT(kept + i / RUN));
    const FLOATS(LOADED) center = FROM_LANES(LOADED, lanes);
#endif
    FLOATS(LOADED) result = NEUTRAL;
    NO_UNROLL
    for (index_t first = LANE * RUN; first < REDUCED; first += LOADS * LANES * RUN) {
        VECTOR(INPUT_TYPE, LOADED) stored[LOADS];
        UNROLL
        for (int i = 0; i < LOADS; ++i)
            stored[i] = STORED(INPUT_TYPE, LOADED,
                               input + INPUT_AT(min(first + i * LANES * RUN, (index_t)REDUCED - RUN), kept));
        UNROLL
        for (int i = 0; i < LOADS; ++i) {
            FLOATS(LOADED) value = WIDEN(INPUT_TYPE, LOADED, stored[i]);
#if HAS_CENTERS
            value -= center;
#endif
            if (SQUARES) value *= value;
            if (first + i * LANES * RUN < REDUCED) result = COMBINE(result, value);
        }
    }
    return combine_run(result);
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t kept = KEPT_OF(tile);
    RESULTS result = NEUTRAL;
    if (kept < KEPT) result = reduce_own(ARGUMENTS, kept);
    result = combine_lanes(result, (local RESULTS*)scratch);
    if (kept < KEPT && LANE == 0)
        store_result(ARGUMENTS, 0, 0, kept, MEAN ? result / (float)REDUCED : result);
}
