// Unpacks ELEMENTS weights, a run of 16 in each item. Follows levels.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t position = (tile * ITEMS + ITEM) * 16;
    if (position >= ELEMENTS) return;
    float weights[16];
    TO_LANES(16, unpack_run(ARGUMENTS, position), weights);
    UNROLL
    for (int part = 0; part < 16; part += WIDTH)
        store_result(ARGUMENTS, 0, 0, position + part, FROM_LANES(WIDTH, weights + part));
}
