// Greedy non-maximum suppression over lists of COUNT boxes, best first. One group takes a list, a block of
// boxes at a time, and meets each only with those kept so far, which `partials` holds. The work so ends with
// the last box that is kept.

#define BLOCK (ITEMS < 32 ? ITEMS : 32)
#define SHARERS (ITEMS / BLOCK)
#define PLACE (ITEM % BLOCK)

// The low corner, then the high one.
FUNCTION float4 box_at(PARAMETERS, index_t list, index_t index) {
    const float2 one = (float2)(READ_BOXES(BOXES_AT(list, index, 0)), READ_BOXES(BOXES_AT(list, index, 1)));
    const float2 other = (float2)(READ_BOXES(BOXES_AT(list, index, 2)), READ_BOXES(BOXES_AT(list, index, 3)));
    return (float4)(fmin(one, other), fmax(one, other));
}

FUNCTION float area(float2 low, float2 high) {
    const float2 sides = high > low ? high - low : 0.0f;
    return sides.x * sides.y;
}

FUNCTION bool overlap(float4 one, float4 other, float bound) {
    const float shared = area(one.lo > other.lo ? one.lo : other.lo, one.hi < other.hi ? one.hi : other.hi);
    return shared > 0 && shared / (area(one.lo, one.hi) + area(other.lo, other.hi) - shared) > bound;
}

// A bit for each earlier box of the block that would strike out the item's, of those in the item's share. Its
// own bit says that it is out already.
FUNCTION uint find_rivals(PARAMETERS, index_t list, index_t first, global const float* kept, index_t count) {
    if (first + PLACE >= COUNT || !READ_CANDIDATES(CANDIDATES_AT(list, first + PLACE))) return 1u << PLACE;
    const float bound = READ_THRESHOLD(THRESHOLD_AT(0));
    const float4 box = box_at(ARGUMENTS, list, first + PLACE);
    for (index_t other = ITEM / BLOCK; other < count; other += SHARERS)
        if (overlap(vload4(other, kept), box, bound)) return 1u << PLACE;
    uint rivals = 0;
    for (int other = ITEM / BLOCK; other < PLACE; other += SHARERS)
        rivals |= (uint)overlap(box_at(ARGUMENTS, list, first + other), box, bound) << other;
    return rivals;
}

// A bit for each box of the block that is kept.
FUNCTION uint choose(local const uint* rivals, long room) {
    uint chosen = 0;
    for (int place = 0; place < BLOCK && popcount(chosen) < room; ++place) {
        if ((rivals[place] & (chosen | 1u << place)) == 0) chosen |= 1u << place;
    }
    return chosen;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    global float* const kept = partials + tile * COUNT * 4;
    local uint* const rivals = (local uint*)scratch;
    const long most = READ_LIMIT(LIMIT_AT(0));
    index_t first = 0;
    for (index_t count = 0; first < COUNT && count < most; first += BLOCK) {
        if (ITEM < BLOCK) rivals[ITEM] = 0;
        const uint found = find_rivals(ARGUMENTS, tile, first, kept, count);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (SHARERS == 1)
            rivals[ITEM] = found;
        else if (found)
            atomic_or(rivals + PLACE, found);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint chosen = choose(rivals, most - count);
        if (ITEM < BLOCK && first + ITEM < COUNT) {
            const bool is_kept = chosen >> ITEM & 1;
            const index_t place = count + popcount(chosen & ((1u << ITEM) - 1));
            if (is_kept) vstore4(box_at(ARGUMENTS, tile, first + ITEM), place, kept);
            store_result(ARGUMENTS, 0, tile, first + ITEM, is_kept);
        }
        count += popcount(chosen);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    for (index_t index = first + ITEM; index < COUNT; index += ITEMS)
        store_result(ARGUMENTS, 0, tile, index, false);
}
