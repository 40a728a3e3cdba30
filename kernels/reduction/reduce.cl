// Reduces REDUCED elements into each of KEPT results, with COMBINE starting from NEUTRAL; a MEAN is then
// divided by the count. LANES items, a power of two, share one vector of results. Neighbouring items
// take neighbouring results if ACROSS_KEPT, else neighbouring elements, whichever coalesces.
// An item has LOADS loads under way together, each of WIDTH results or of a RUN of one's elements.
// The elements may be taken as SQUARES, and if it HAS_CENTERS, as
// those of their distances from one for each result. Follows shuffle.cl.

#define VECTORS (ITEMS / LANES)
#define LANE_PITCH (ACROSS_KEPT ? VECTORS : 1)
#define RESULTS FLOATS(WIDTH)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))

#if RUN > 1
#define LOADED RUN
#else
#define LOADED WIDTH
#endif

FUNCTION RESULTS reduce_own(PARAMETERS, index_t kept, int lane) {
    float lanes[LOADED];
#if HAS_CENTERS
    UNROLL
    for (int i = 0; i < LOADED; ++i) lanes[i] = READ_CENTERS(CENTERS_AT(kept + i / RUN));
    const FLOATS(LOADED) center = FROM_LANES(LOADED, lanes);
#endif
    FLOATS(LOADED) result = NEUTRAL;
    NO_UNROLL
    for (index_t first = lane * RUN; first < REDUCED; first += LOADS * LANES * RUN) {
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
    TO_LANES(LOADED, result, lanes);
    UNROLL
    for (int i = RUN - 1; i > 0; --i) lanes[(i - 1) / 2] = COMBINE(lanes[(i - 1) / 2], lanes[i]);
    return FROM_LANES(WIDTH, lanes);
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int lane = ACROSS_KEPT ? ITEM / VECTORS : ITEM % LANES;
    const index_t kept = (tile * VECTORS + (ACROSS_KEPT ? ITEM % VECTORS : ITEM / LANES)) * WIDTH;
    RESULTS result = NEUTRAL;
    if (kept < KEPT) result = reduce_own(ARGUMENTS, kept, lane);
#if LANES > 1
    local RESULTS* partial = (local RESULTS*)scratch + ITEM;
    for (int distance = LANES / 2; distance * LANE_PITCH >= SUB_GROUP; distance /= 2) {
        if (lane >= distance && lane < 2 * distance) *partial = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < distance) {
            const RESULTS other = partial[distance * LANE_PITCH];
            result = COMBINE(result, other);
        }
    }
    UNROLL
    for (int distance = SUB_GROUP / 2; distance >= LANE_PITCH; distance /= 2) {
        if (distance >= LANES * LANE_PITCH) continue;
        float others[WIDTH];
        TO_LANES(WIDTH, result, others);
        UNROLL
        for (int i = 0; i < WIDTH; ++i) others[i] = shuffled(others[i], distance);
        const RESULTS other = FROM_LANES(WIDTH, others);
        result = COMBINE(result, other);
    }
#endif
    if (kept < KEPT && lane == 0)
        store_result(ARGUMENTS, 0, 0, kept, MEAN ? result / (float)REDUCED : result);
}
