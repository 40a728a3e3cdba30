// A running result of COMBINE across the lanes of a line, of which there are 1 or ITEMS. Follows lines.cl.

// Gives what comes before this lane's own value in the line, and moves `before_round` past those of all
// lanes.
FUNCTION SCALAR before_lane(SCALAR own, SCALAR* before_round, local uchar* scratch) {
    SCALAR before = *before_round;
#if LANES > 1
    local SCALAR* const totals = (local SCALAR*)scratch;
    for (int distance = 1; distance <= LANES; distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[LANE] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LANE >= distance) own = COMBINE(totals[LANE - distance], own);
    }
    if (LANE > 0) before = COMBINE(before, totals[LANE - 1]);
    own = totals[LANES - 1];
#endif
    *before_round = COMBINE(*before_round, own);
    return before;
}
