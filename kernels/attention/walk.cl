// Which steps a tile of queries takes. If it HAS_MAP of its mask, it leaves out those that are hidden from
// all its rows. Follows step_map.cl and online_softmax.cl.

// The vote tells the compiler that all lanes have the same result.
FUNCTION uint in_all_lanes(uint bits) {
    UNROLL
    for (int lanes = 1; lanes < 32; lanes *= 2) bits &= as_uint(from_lane_at(as_float(bits), lanes));
    return lanes_with(bits >> LANE & 1);
}

// What so many rows have in common. Whole warps call it.
FUNCTION StepMap read_map(PARAMETERS, index_t head, index_t first_row, int rows) {
#if HAS_MAP
    uint2 common = UINT_MAX;
    UNROLL
    for (int line = 0; line < rows; line += 32) {
        const index_t row = min(first_row + line + LANE, (index_t)QUERIES - 1);
        common &= *(global const uint2*)(maps + MAPS_AT(head, row, 0));
    }
    const StepMap map = {in_all_lanes(common.x), in_all_lanes(common.y)};
#else
    const StepMap map = {0, 0};
#endif
    return map;
}

FUNCTION bool has_bit(PARAMETERS, uint bits, index_t step) {
    return HAS_MAP && step < WHOLE_STEPS && (bits >> (step >> STEP_SHIFT) & 1);
}

// The first step from this one on that is not hidden.
FUNCTION index_t visible_step(PARAMETERS, StepMap map, index_t step) {
    NO_UNROLL
    while (has_bit(ARGUMENTS, map.hidden, step)) ++step;
    return step;
}

#define FOR_STEPS(step, map, end)                                                                            \
    NO_UNROLL                                                                                                \
    for (index_t step = visible_step(ARGUMENTS, map, 0); step < (end);                                       \
         step = visible_step(ARGUMENTS, map, step + 1))
