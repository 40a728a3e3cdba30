// Reduces REDUCED elements into each of KEPT results, with COMBINE starting from NEUTRAL; a MEAN is then
// divided by the count. LANES items, a power of two, share one vector of results. Neighbouring items
// take neighbouring results if ACROSS_KEPT, else neighbouring elements, whichever coalesces.
// An item has LOADS loads under way together. The elements may be taken as SQUARES, and if it HAS_CENTERS, as
// those of their distances from one for each result.

#define VECTORS (ITEMS / LANES)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int lane = ACROSS_KEPT ? ITEM / VECTORS : ITEM % LANES;
    const index_t kept = (tile * VECTORS + (ACROSS_KEPT ? ITEM % VECTORS : ITEM / LANES)) * WIDTH;

    FLOATS(WIDTH) result = NEUTRAL;
    if (kept < KEPT) {
#if HAS_CENTERS
        float lanes[WIDTH];
        UNROLL
        for (int i = 0; i < WIDTH; ++i) lanes[i] = READ_CENTERS(CENTERS_AT(kept + i));
        const FLOATS(WIDTH) center = FROM_LANES(WIDTH, lanes);
#endif
        NO_UNROLL
        for (index_t first = lane; first < REDUCED; first += LOADS * LANES) {
            VECTOR(INPUT_TYPE, WIDTH) stored[LOADS];
            UNROLL
            for (int i = 0; i < LOADS; ++i)
                stored[i] = STORED(INPUT_TYPE, WIDTH,
                                   input + INPUT_AT(min(first + i * LANES, (index_t)REDUCED - 1), kept));
            UNROLL
            for (int i = 0; i < LOADS; ++i) {
                FLOATS(WIDTH) value = WIDEN(INPUT_TYPE, WIDTH, stored[i]);
#if HAS_CENTERS
                value -= center;
#endif
                if (SQUARES) value *= value;
                if (first + i * LANES < REDUCED) result = COMBINE(result, value);
            }
        }
    }
#if LANES > 1
    local FLOATS(WIDTH)* partial = (local FLOATS(WIDTH)*)scratch + ITEM;
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        if (lane >= distance && lane < 2 * distance) *partial = result;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < distance) {
            const FLOATS(WIDTH) other = partial[distance * (ACROSS_KEPT ? VECTORS : 1)];
            result = COMBINE(result, other);
        }
    }
#endif
    if (kept < KEPT && lane == 0)
        store_result(ARGUMENTS, 0, 0, kept, MEAN ? result / (float)REDUCED : result);
}
