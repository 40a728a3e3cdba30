// Flash attention on Hopper, by GROUPS that stay and take every GROUPS-th of the TILES. A tile is 64 queries
// of one head for each of the CONSUMERS, a warpgroup each, which share its keys and values. A producer
// warpgroup fills a ring of STAGES, running ahead across tiles: one stage with the queries, then one for each
// step. No consumer waits for another, so the tensor cores work for one while the others take their softmax.
// Follows mbarrier.cl, walk.cl, halves.cl and weigh_wgmma.cl.

#define TILE_QUERIES (CONSUMERS * 64)
#define DEPTH_SLICES CEIL_DIVIDE(DEPTH, 16)
// Local memory holds the ring, its barriers, and the buffer for results.
#define STAGE(cursor) (scratch + (cursor).stage * STAGE_BYTES)
#define RESULTS (scratch + STAGES * STAGE_BYTES + 1024)

typedef struct {
    index_t head, first_row;
    StepMap map;
} Tile;

FUNCTION Tile tile_at(PARAMETERS, uindex_t number) {
    if (BACKWARD) number = TILES - 1 - number;
    const uindex_t per_head = CEIL_DIVIDE(QUERIES, TILE_QUERIES);
    // Under a causal mask the last rows take longest, so a group should not always get those.
    const uindex_t head = number / per_head, first_row = (number + HAS_MAP * head) % per_head * TILE_QUERIES;
    const Tile tile = {head, first_row, read_map(ARGUMENTS, head, first_row, TILE_QUERIES)};
    return tile;
}

FUNCTION void begin_filling(PARAMETERS, Cursor cursor, local uchar* scratch) {
    await_phase(EMPTIED(cursor.stage), cursor.lap ^ 1, fault);
}

FUNCTION void end_filling(Cursor* cursor, local uchar* scratch) {
    arrive_after_copies(FILLED(cursor->stage));
    *cursor = advance(*cursor, 1);
}

FUNCTION void produce(PARAMETERS, index_t group, local uchar* scratch) {
    Cursor cursor = {0, 0};
    NO_UNROLL
    for (index_t number = group; number < TILES; number += GROUPS) {
        const Tile tile = tile_at(ARGUMENTS, number);
        const index_t head = tile.head;
        begin_filling(ARGUMENTS, cursor, scratch);
        COPY_BLOCKS(STAGE(cursor), query, QUERY_AT, tile.first_row, TILE_QUERIES, QUERIES, DEPTH);
        end_filling(&cursor, scratch);
        FOR_STEPS (step, tile.map, STEPS) {
            begin_filling(ARGUMENTS, cursor, scratch);
            copy_keys_and_values(ARGUMENTS, head, step, STAGE(cursor));
            end_filling(&cursor, scratch);
        }
    }
    commit_copies();
    AWAIT_COPIES(0);
}

FUNCTION void release_stage(Cursor* cursor, local uchar* scratch) {
    if (LANE == 0) arrive(EMPTIED(cursor->stage));
    *cursor = advance(*cursor, 1);
}

FUNCTION void load_queries(uint queries[][4], local const uchar* stage) {
    UNROLL
    for (int slice = 0; slice < DEPTH_SLICES; ++slice) {
        const int chunk = SWIZZLED(WARP * 16 + LANE % 16, slice % 4 * 2 + LANE / 16);
        LOAD_MATRICES(queries[slice], stage + slice / 4 * TILE_QUERIES * 128 + chunk);
    }
    await_warp();
}

FUNCTION void multiply_keys(float products[][BAND_SUMS], uint queries[][4], local const uchar* stage) {
    BEGIN_MULTIPLIES();
    UNROLL
    for (int slice = 0; slice < DEPTH_SLICES; ++slice)
        MULTIPLY_REGISTERS(WGMMA_FORM, SUM_PLACES, products[0], queries[slice],
                           swizzled_matrix(stage, slice / 4 * 64 * 8 + slice % 4 * 2), 0, slice > 0);
    COMMIT_MULTIPLIES();
    COLLECT_SUMS(products);
}

// Meets one step's `keys`, which are 64 but for the last. It must not branch between the two multiplications:
// NVIDIA's assembler then puts the weights in the registers of the queries.
FUNCTION void attend(PARAMETERS, Tile tile, index_t step, int keys, uint queries[][4], Softmax* softmax,
                     float sums[][BAND_SUMS], Cursor* cursor, local uchar* scratch) {
    float products[1][BAND_SUMS], masks[BAND_SUMS] = {0};
    uint weights[BAND_SUMS / 2] = {0};
    if (!has_bit(ARGUMENTS, tile.map.unmasked, step))
        fetch_masks(ARGUMENTS, tile.head, tile.first_row, step, keys, masks);
    await_phase(FILLED(cursor->stage), cursor->lap, fault);
    PUBLISH_COPIES();
    multiply_keys(products, queries, STAGE(*cursor));
    take_weights(softmax, products[0], masks, keys, weights, sums);
    weigh_values(sums, weights, BLOCK(STAGE(*cursor), DEPTH_BLOCKS), MULTIPLIED(keys));
    release_stage(cursor, scratch);
}

FUNCTION void consume(PARAMETERS, index_t group, local uchar* scratch) {
    Cursor cursor = {0, 0};
    NO_UNROLL
    for (index_t number = group; number < TILES; number += GROUPS) {
        const Tile tile = tile_at(ARGUMENTS, number);
        uint queries[DEPTH_SLICES][4];
        await_phase(FILLED(cursor.stage), cursor.lap, fault);
        load_queries(queries, STAGE(cursor));
        release_stage(&cursor, scratch);

        Softmax softmax = {{LOWEST_PEAK, LOWEST_PEAK}, {0, 0}};
        float sums[COLUMN_BLOCKS][BAND_SUMS] = {0};
        FOR_STEPS (step, tile.map, WHOLE_STEPS)
            attend(ARGUMENTS, tile, step, 64, queries, &softmax, sums, &cursor, scratch);
        if (KEYS % 64 != 0)
            attend(ARGUMENTS, tile, WHOLE_STEPS, KEYS % 64, queries, &softmax, sums, &cursor, scratch);
        store_rows(ARGUMENTS, tile.head, tile.first_row, &softmax, sums, RESULTS);
    }
}

FUNCTION void run_tile(PARAMETERS, index_t group, local uchar* scratch) {
    if (ITEM < 2 * STAGES) set_up_barrier(FILLED(ITEM), ITEM < STAGES ? 128 : 4 * CONSUMERS);
    barrier(CLK_LOCAL_MEM_FENCE);

    // The producer hands most of its registers to the consumers.
    if (this_warpgroup() < CONSUMERS) {
        asm volatile(SM_90A("setmaxnreg.inc.sync.aligned.u32 %0;")::"n"(CONSUMER_REGISTERS));
        consume(ARGUMENTS, group, scratch);
    } else {
        asm volatile(SM_90A("setmaxnreg.dec.sync.aligned.u32 32;"));
        produce(ARGUMENTS, group, scratch);
    }
}
