// The running result of COMBINE along each line, starting from NEUTRAL, from the end if REVERSE, and without
// the element itself if EXCLUSIVE. In a round, each lane takes RUN neighbouring elements. Follows lines.cl
// and scan.cl.

#define RUN (LANES == 1 ? 1 : 4)
#define INDEX_OF(step) (REVERSE ? LENGTH - 1 - (step) : (step))

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t line = LINE_OF(tile);
    if (LANES == 1 && line >= LINES) return;
    SCALAR before_round = NEUTRAL;
    for (index_t round = 0; round < LENGTH; round += LANES * RUN) {
        const index_t first = round + LANE * RUN;
        SCALAR values[RUN], own = NEUTRAL;
        UNROLL
        for (int i = 0; i < RUN; ++i) {
            values[i] = first + i < LENGTH ? ELEMENT(line, INDEX_OF(first + i)) : NEUTRAL;
            own = COMBINE(own, values[i]);
        }
        SCALAR before = before_lane(own, &before_round, scratch);
        UNROLL
        for (int i = 0; i < RUN; ++i) {
            const SCALAR after = COMBINE(before, values[i]);
            if (first + i < LENGTH)
                store_result(ARGUMENTS, 0, line, INDEX_OF(first + i), EXCLUSIVE ? before : after);
            before = after;
        }
    }
}
