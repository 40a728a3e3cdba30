// A scatter that replaces. Lanes share the UPDATES, and note in `partials` the last one that goes to each
// place, counting from 1. The next file takes the three steps. Follows lines.cl.

#define LATEST(line) ((volatile global uint*)partials + (long)(line) * LENGTH)
#define FOR_RANGE(index) _Pragma("unroll 4") for (index_t index = begin + LANE; index < end; index += LANES)

FUNCTION void clear_places(PARAMETERS, index_t line, index_t begin, index_t end) {
    FOR_RANGE(index) LATEST(line)[index] = 0;
}

FUNCTION void note_updates(PARAMETERS, index_t line, index_t begin, index_t end) {
    FOR_RANGE(update) {
        const long index = PLACE_OF(indices[INDICES_AT(line, update)], LENGTH);
        if (index >= 0) atomic_max(LATEST(line) + index, (uint)update + 1);
    }
}

FUNCTION void fill_places(PARAMETERS, index_t line, index_t begin, index_t end) {
    FOR_RANGE(index) {
        const index_t update = (long)LATEST(line)[index] - 1;
        store_result(ARGUMENTS, 0, line, index,
                     update < 0 ? ELEMENT(line, index) : READ_UPDATES(UPDATES_AT(line, update)));
    }
}

#define LENGTH_OF(step) ((index_t)((step) == 1 ? UPDATES : LENGTH))

// One piece, of that size, of step 0, 1 or 2.
FUNCTION void take_step(PARAMETERS, int step, index_t line, index_t piece, index_t size) {
    const index_t begin = piece * size, end = min(begin + size, LENGTH_OF(step));
    if (step == 0) clear_places(ARGUMENTS, line, begin, end);
    if (step == 1) note_updates(ARGUMENTS, line, begin, end);
    if (step == 2) fill_places(ARGUMENTS, line, begin, end);
}
