// Flash attention on tensor cores. A warpgroup takes 64 queries of one head, whose keys and values pass
// through a ring of STAGES.
// Follows walk.cl, halves.cl, and one of weigh_mma_sync.cl and weigh_wgmma.cl.

// Local memory holds the queries, and then the ring.
#define STAGE(turn) BLOCK(scratch, DEPTH_BLOCKS + (uint)(turn) % STAGES * (DEPTH_BLOCKS + COLUMN_BLOCKS))
#define AHEAD (STAGES - 1)

typedef struct {
    index_t head, first_row;
    StepMap map;
    // The next step to copy.
    index_t ahead;
} Tile;

FUNCTION void copy_step(PARAMETERS, Tile* tile, index_t turn, local uchar* scratch) {
    const index_t step = HAS_MAP ? visible_step(ARGUMENTS, tile->map, tile->ahead) : turn;
    if (step < STEPS) copy_keys_and_values(ARGUMENTS, tile->head, step, STAGE(turn));
    commit_copies();
    tile->ahead = step + 1;
}

// Meets one step's `keys`, which are 64 but for the last. `turn` counts the steps taken.
FUNCTION void attend(PARAMETERS, Tile* tile, index_t turn, index_t step, int keys, Softmax* softmax,
                     float sums[][BAND_SUMS], local uchar* scratch) {
    AWAIT_COPIES(AHEAD - 1);
    PUBLISH_COPIES();
    barrier(CLK_LOCAL_MEM_FENCE);
    float products[1][BAND_SUMS] = {0}, masks[BAND_SUMS] = {0};
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block)
        multiply(products, BLOCK(scratch, block), BLOCK(STAGE(turn), block), SLICES_OF(block));
    copy_step(ARGUMENTS, tile, turn + AHEAD, scratch);
    if (!has_bit(ARGUMENTS, tile->map.unmasked, step))
        fetch_masks(ARGUMENTS, tile->head, tile->first_row, step, keys, masks);
    COLLECT_SUMS(products);

    uint weights[BAND_SUMS / 2] = {0};
    take_weights(softmax, products[0], masks, keys, weights, sums);
    weigh_values(sums, weights, BLOCK(STAGE(turn), DEPTH_BLOCKS), MULTIPLIED(keys));
}

FUNCTION void run_tile(PARAMETERS, index_t number, local uchar* scratch) {
    const index_t head = (uindex_t)number / CEIL_DIVIDE(QUERIES, 64),
                  first_row = (uindex_t)number % CEIL_DIVIDE(QUERIES, 64) * 64;
    COPY_BLOCKS(scratch, query, QUERY_AT, first_row, 64, QUERIES, DEPTH);
    Tile tile = {head, first_row, read_map(ARGUMENTS, head, first_row, 64), 0};
    UNROLL
    for (int turn = 0; turn < AHEAD; ++turn) copy_step(ARGUMENTS, &tile, turn, scratch);

    Softmax softmax = {{LOWEST_PEAK, LOWEST_PEAK}, {0, 0}};
    float sums[COLUMN_BLOCKS][BAND_SUMS] = {0};
    index_t turn = 0;
    FOR_STEPS (step, tile.map, WHOLE_STEPS)
        attend(ARGUMENTS, &tile, turn++, step, 64, &softmax, sums, scratch);
    if (KEYS % 64 != 0) attend(ARGUMENTS, &tile, turn, WHOLE_STEPS, KEYS % 64, &softmax, sums, scratch);
    AWAIT_COPIES(0);  // Without keys, the queries may still be on their way.
    barrier(CLK_LOCAL_MEM_FENCE);
    store_rows(ARGUMENTS, head, first_row, &softmax, sums, scratch);
}
