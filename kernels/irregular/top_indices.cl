// The positions of the first COUNT elements of each line in the order of their keys. Follows keys.cl; LANES
// is 1 or ITEMS. Each lane holds the best remaining element of its share of the line. In a round the lanes
// find the winner among those, and then together search the winner's share for its successor.

typedef struct {
    KEY_TYPE key;
    uindex_t index;
} Entry;

// Any element beats it.
#define NO_ENTRY {~(KEY_TYPE)0, ~(uindex_t)0}

FUNCTION bool beats(Entry first, Entry second) {
    return (first.key < second.key) | ((first.key == second.key) & (first.index < second.index));
}

// The best of the elements first, first + step, ... that come after `bound`, if there is one.
FUNCTION Entry search(PARAMETERS, index_t line, index_t first, index_t step, const Entry* bound) {
    Entry best = NO_ENTRY;
    _Pragma("unroll 8") for (index_t index = first; index < LENGTH; index += step) {
        const Entry entry = {key_of(ELEMENT(line, index)), index};
        const bool is_left = !bound || beats(*bound, entry), is_better = beats(entry, best);
        if (is_left & is_better) best = entry;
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
    Entry head = search(ARGUMENTS, line, LANE, LANES, 0);
    for (index_t rank = 0; rank < COUNT; ++rank) {
        const Entry winner = best_of_lanes(head, scratch);
        if (LANE == 0) store_result(ARGUMENTS, 0, line, rank, winner.index);
        if (rank + 1 == COUNT) break;
        const int share = winner.index % LANES;
        const Entry successor =
            best_of_lanes(search(ARGUMENTS, line, share + LANE * LANES, LANES * LANES, &winner), scratch);
        if (LANE == share) head = successor;
    }
}
