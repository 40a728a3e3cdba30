// Copies each line, and COMBINEs its UPDATES updates into the places that their indices name. Follows
// lines.cl. Each lane owns every LANES-th place, so updates land in order with no atomics. `partials` holds
// the lines meanwhile, since the output is behind the epilogue.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t line = LINE_OF(tile);
    if (line >= LINES) return;
    // Without `volatile`, PoCL 3.1 vectorises across items and loses updates.
    volatile global SCALAR* places = (global SCALAR*)partials + line * LENGTH;
    for (index_t index = LANE; index < LENGTH; index += LANES) places[index] = ELEMENT(line, index);
    for (index_t update = 0; update < UPDATES; ++update) {
        const long index = PLACE_OF(indices[INDICES_AT(line, update)], LENGTH);
        if (index < 0 || index % LANES != LANE) continue;
        const SCALAR value = READ_UPDATES(UPDATES_AT(line, update));
        places[index] = COMBINE(places[index], value);
    }
    for (index_t index = LANE; index < LENGTH; index += LANES)
        store_result(ARGUMENTS, 0, line, index, places[index]);
}
