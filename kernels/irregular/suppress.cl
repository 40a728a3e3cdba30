// Greedy non-maximum suppression over lists of COUNT boxes, best first. One group takes a list. It walks down
// the list, and for each box that it keeps, its items strike out the later ones that overlap it too much.
// `partials` holds 1 for each box that is still alive.

// The low corner, then the high one.
FUNCTION float4 box_at(PARAMETERS, index_t list, index_t index) {
    const float2 one = (float2)(READ_BOXES(BOXES_AT(list, index, 0)), READ_BOXES(BOXES_AT(list, index, 1)));
    const float2 other = (float2)(READ_BOXES(BOXES_AT(list, index, 2)), READ_BOXES(BOXES_AT(list, index, 3)));
    return (float4)(fmin(one, other), fmax(one, other));
}

FUNCTION float area(float2 low, float2 high) {
    const float2 sides = fmax(high - low, 0.0f);
    return sides.x * sides.y;
}

FUNCTION bool overlap(float4 one, float4 other, float bound) {
    const float shared = area(fmax(one.lo, other.lo), fmin(one.hi, other.hi));
    return shared > 0 && shared / (area(one.lo, one.hi) + area(other.lo, other.hi) - shared) > bound;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    global float* const alive = partials + tile * COUNT;
    const float bound = READ_THRESHOLD(THRESHOLD_AT(0));
    for (index_t index = ITEM; index < COUNT; index += ITEMS)
        alive[index] = READ_CANDIDATES(CANDIDATES_AT(tile, index));
    barrier(CLK_GLOBAL_MEM_FENCE);

    index_t next = 0;
    for (long room = READ_LIMIT(LIMIT_AT(0)); room > 0 && next < COUNT; --room) {
        while (next < COUNT - 1 && alive[next] == 0) ++next;
        const float4 kept = box_at(ARGUMENTS, tile, next++);
        for (index_t index = next + ITEM; index < COUNT; index += ITEMS)
            if (alive[index] != 0 && overlap(kept, box_at(ARGUMENTS, tile, index), bound)) alive[index] = 0;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    for (index_t index = ITEM; index < COUNT; index += ITEMS)
        store_result(ARGUMENTS, 0, tile, index, index < next && alive[index] != 0);
}
