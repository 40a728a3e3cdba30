// For kernels that reduce REDUCED elements into each of KEPT results, with COMBINE. LANES items, a power of
// two, share one vector of results. Neighbouring items take neighbouring results if ACROSS_KEPT, else
// neighbouring elements, whichever coalesces. An item has LOADS loads under way together, each of WIDTH
// results or of a RUN of one's elements. Follows shuffle.cl.

#define VECTORS (ITEMS / LANES)
#define LANE_PITCH (ACROSS_KEPT ? VECTORS : 1)
#define LANE (ACROSS_KEPT ? ITEM / VECTORS : ITEM % LANES)
#define KEPT_OF(tile) (((tile) * VECTORS + (ACROSS_KEPT ? ITEM % VECTORS : ITEM / LANES)) * WIDTH)
#define RESULTS FLOATS(WIDTH)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))

#if RUN > 1
#define LOADED RUN
#else
#define LOADED WIDTH
#endif

FUNCTION RESULTS combine_run(FLOATS(LOADED) values) {
    float lanes[LOADED];
    TO_LANES(LOADED, values, lanes);
    UNROLL
    for (int i = RUN - 1; i > 0; --i) lanes[(i - 1) / 2] = COMBINE(lanes[(i - 1) / 2], lanes[i]);
    return FROM_LANES(WIDTH, lanes);
}

// The first lane gets the result of all. `partials` has room for each item.
FUNCTION RESULTS combine_lanes(RESULTS result, local RESULTS* partials) {
#if LANES > 1
    local RESULTS* partial = partials + ITEM;
    for (int distance = LANES / 2; distance * LANE_PITCH >= SUB_GROUP; distance /= 2) {
        if (LANE >= distance && LANE < 2 * distance) *partial = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LANE < distance) {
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
    return result;
}
