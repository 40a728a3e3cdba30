// Flash attention on tensor cores. A warpgroup takes 64 queries of one head, whose keys and values pass
// through a ring of STAGES.
// Follows halves.cl, and one of weigh_mma_sync.cl and weigh_wgmma.cl.

// Local memory holds the queries, and then the ring.
#define STAGE(step) BLOCK(scratch, DEPTH_BLOCKS + (uint)(step) % STAGES * (DEPTH_BLOCKS + COLUMN_BLOCKS))
#define AHEAD (STAGES - 1)

FUNCTION void copy_step(PARAMETERS, index_t head, index_t step, local uchar* scratch) {
    if (step < STEPS) copy_keys_and_values(ARGUMENTS, head, step, STAGE(step));
    commit_copies();
}

// Meets one step's `keys`, which are 64 but for the last.
FUNCTION void attend(PARAMETERS, index_t head, index_t first_row, index_t step, int keys, Softmax* softmax,
                     float sums[][BAND_SUMS], local uchar* scratch) {
    AWAIT_COPIES(AHEAD - 1);
    PUBLISH_COPIES();
    barrier(CLK_LOCAL_MEM_FENCE);
    float products[1][BAND_SUMS] = {0}, masks[BAND_SUMS] = {0};
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block)
        multiply(products, BLOCK(scratch, block), BLOCK(STAGE(step), block), SLICES_OF(block));
    copy_step(ARGUMENTS, head, step + AHEAD, scratch);
    fetch_masks(ARGUMENTS, head, first_row, step, keys, masks);
    COLLECT_SUMS(products);

    uint weights[BAND_SUMS / 2] = {0};
    take_weights(softmax, products[0], masks, keys, weights, sums);
    weigh_values(sums, weights, BLOCK(STAGE(step), DEPTH_BLOCKS), MULTIPLIED(keys));
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t head = (uindex_t)tile / CEIL_DIVIDE(QUERIES, 64),
                  first_row = (uindex_t)tile % CEIL_DIVIDE(QUERIES, 64) * 64;
    COPY_BLOCKS(scratch, query, QUERY_AT, first_row, 64, QUERIES, DEPTH);
    UNROLL
    for (int step = 0; step < AHEAD; ++step) copy_step(ARGUMENTS, head, step, scratch);

    Softmax softmax = {{LOWEST_PEAK, LOWEST_PEAK}, {0, 0}};
    float sums[COLUMN_BLOCKS][BAND_SUMS] = {0};
    NO_UNROLL
    for (index_t step = 0; step < KEYS / 64; ++step)
        attend(ARGUMENTS, head, first_row, step, 64, &softmax, sums, scratch);
    if (KEYS % 64 != 0) attend(ARGUMENTS, head, first_row, KEYS / 64, KEYS % 64, &softmax, sums, scratch);
    AWAIT_COPIES(0);  // Without keys, the queries may still be on their way.
    barrier(CLK_LOCAL_MEM_FENCE);
    store_rows(ARGUMENTS, head, first_row, &softmax, sums, scratch);
}
