// Writes the map of a mask of ROWS. A warp takes a row, and a lane the keys of one bit, MASK_WIDTH at a time.
// Follows copy_ptx.cl and step_map.cl.

// A key whose mask lies so far below the highest of its row has no weight, unless scores differ by as much.
// That is nearly the whole range of f16, whose lowest value is a common mask.
#define HIDING_GAP 60000.0f

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t row = min(tile * (ITEMS / 32) + ITEM / 32, (index_t)ROWS - 1);
    const index_t first = ITEM % 32 << STEP_SHIFT, end = min(first + (1 << STEP_SHIFT), (index_t)WHOLE_STEPS);
    float highest = -INFINITY, distance = 0;
    NO_UNROLL
    for (index_t step = first; step < end; ++step) {
        UNROLL
        for (int key = 0; key < 64; key += MASK_WIDTH) {
            float values[MASK_WIDTH];
            TO_LANES(MASK_WIDTH, LOAD(MASK_TYPE, MASK_WIDTH, mask + MASK_AT(row, step * 64 + key)), values);
            UNROLL
            for (int i = 0; i < MASK_WIDTH; ++i) {
                highest = fmax(highest, values[i]);
                distance += fabs(values[i]);
            }
        }
    }
    float peak = highest;
    UNROLL
    for (int lanes = 1; lanes < 32; lanes *= 2) peak = fmax(peak, from_lane_at(peak, lanes));
    const StepMap map = {lanes_with(highest < peak - HIDING_GAP && !isnan(distance)),
                         lanes_with(distance == 0)};
    if (ITEM % 32 < 2) store_result(ARGUMENTS, 0, row, ITEM % 32, ITEM % 32 == 0 ? map.hidden : map.unmasked);
}
