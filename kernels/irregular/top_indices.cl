// The positions of the COUNT LARGEST, or else smallest, elements of each line. Follows lines.cl; LANES is 1
// or ITEMS. Each lane holds the best remaining element of its share of the line. In a round the lanes find
// the winner among those, and then together search the winner's share for its successor.

typedef struct {
    SCALAR value;
    index_t index;  // Negative for no element.
} Entry;

FUNCTION bool beats(Entry first, Entry second) {
    if (first.index < 0 || second.index < 0) return first.index >= 0;
    const bool above =
        first.value > second.value || (first.value != first.value && second.value == second.value);
    const bool below =
        first.value < second.value || (first.value == first.value && second.value != second.value);
    return above || below ? above == LARGEST : first.index < second.index;
}

// The best of the elements first, first + step, ... that come after `bound`, if that is an element.
FUNCTION Entry search(PARAMETERS, index_t line, index_t first, index_t step, Entry bound) {
    Entry best = {0, -1};
    for (index_t index = first; index < LENGTH; index += step) {
        const Entry entry = {ELEMENT(line, index), index};
        if ((bound.index < 0 || beats(bound, entry)) && beats(entry, best)) best = entry;
    }
    return best;
}

FUNCTION Entry best_of_lanes(Entry own, local uchar* scratch) {
#if LANES > 1
    local Entry* entries = (local Entry*)scratch;
    entries[LANE] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        if (LANE < distance && beats(entries[LANE + distance], entries[LANE]))
            entries[LANE] = entries[LANE + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    own = entries[0];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return own;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t line = LINE_OF(tile);
    if (LANES == 1 && line >= LINES) return;
    const Entry none = {0, -1};
    Entry head = search(ARGUMENTS, line, LANE, LANES, none);
    for (index_t rank = 0; rank < COUNT; ++rank) {
        const Entry winner = best_of_lanes(head, scratch);
        if (LANE == 0) store_result(ARGUMENTS, 0, line, rank, winner.index);
        const int share = winner.index % LANES;
        const index_t first = rank + 1 < COUNT ? share + LANE * LANES : LENGTH;
        const Entry successor = best_of_lanes(search(ARGUMENTS, line, first, LANES * LANES, winner), scratch);
        if (LANE == share) head = successor;
    }
}
