// A scatter that replaces, with a group for each line. Its lanes share the UPDATES, and note in `partials`
// the last one that goes to each place, counting from 1. Follows lines.cl.

FUNCTION void run_tile(PARAMETERS, index_t line, local uchar* scratch) {
    volatile global uint* const latest = (global uint*)partials + (long)line * LENGTH;
    for (index_t index = LANE; index < LENGTH; index += LANES) latest[index] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (index_t update = LANE; update < UPDATES; update += LANES) {
        const long index = PLACE_OF(indices[INDICES_AT(line, update)], LENGTH);
        if (index >= 0) atomic_max(latest + index, (uint)update + 1);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (index_t index = LANE; index < LENGTH; index += LANES) {
        const index_t update = (long)latest[index] - 1;
        store_result(ARGUMENTS, 0, line, index,
                     update < 0 ? ELEMENT(line, index) : READ_UPDATES(UPDATES_AT(line, update)));
    }
}
