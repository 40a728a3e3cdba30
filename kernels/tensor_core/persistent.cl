// A product of two matrices on Hopper, by GROUPS that stay and take every GROUPS-th of the TILES.
// One item, the producer, has TMA fill a ring of STAGES with K tiles, running ahead across tiles, and two
// warpgroups multiply. As two CONSUMERS, each takes every other tile, and stores its results while the other
// multiplies (ping-pong). Rows are LEFT_ROW_BYTES and RIGHT_ROW_BYTES apart. Unless it STORES_UNALIGNED,
// by way of the local memory behind BARRIER_BYTES, COLUMNS is a multiple of 32. Follows tile.cl, wgmma.cl,
// mbarrier.cl, tma.cl, and results.cl, unaligned_results.cl or, if it NORMALIZES, normalized_results.cl.

#define LEFT_BYTES (TILE_ROWS * 128)
#define STAGE_BYTES (LEFT_BYTES + TILE_COLUMNS * 128)
#define STEPS CEIL_DIVIDE(DEPTH, K_TILE)
#define CONSUMER_WARPS (WARPS_DOWN * WARPS_ACROSS)
// Each of the three warpgroups starts with 168.
#define PRODUCER_REGISTERS (3 * 168 - 2 * CONSUMER_REGISTERS)
#define TURN_OF(consumer) FILLED(2 * STAGES + (consumer))

#if STORES_UNALIGNED
#define describe_right describe_rows
#define copy_right copy_rows
#else
#define describe_right describe_shuffled_rows
#define copy_right copy_shuffled_rows
#endif

FUNCTION void produce(PARAMETERS, index_t group, global const TensorMap* maps, local uchar* scratch) {
    Cursor cursor = {0, 0};
    for (index_t tile = group; tile < TILES; tile += GROUPS) {
        const Corner corner = corner_of(ARGUMENTS, BACKWARD ? TILES - 1 - tile : tile);
        NO_UNROLL
        for (int step = 0; step < STEPS; ++step, cursor = advance(cursor, 1)) {
            const uint to = SHARED(scratch) + cursor.stage * STAGE_BYTES;
            await_phase(EMPTIED(cursor.stage), cursor.lap ^ 1, fault);
            arrive_and_expect(FILLED(cursor.stage), STAGE_BYTES);
            copy_rows(to, maps, step * K_TILE, corner.first_row, FILLED(cursor.stage));
            copy_right(to + LEFT_BYTES, maps + 1, step * K_TILE, corner.first_column, FILLED(cursor.stage));
        }
    }
}

FUNCTION void consume(PARAMETERS, index_t group, int consumer, local uchar* scratch) {
    Cursor cursor = {0, 0};
    if (consumer == 1) cursor = advance(cursor, STEPS);
    uint turn = consumer ^ 1;
#if NORMALIZES
    uint exchange = first_exchange(ARGUMENTS, group);
#endif
    NO_UNROLL
    for (index_t tile = group + consumer * GROUPS; tile < TILES; tile += CONSUMERS * GROUPS, turn ^= 1) {
        const Corner corner = corner_of(ARGUMENTS, BACKWARD ? TILES - 1 - tile : tile);
        TileOperands operands;
        fetch_first_operands(ARGUMENTS, corner, &operands);
        SUM_TYPE sums[BANDS][BAND_SUMS] = {0};
        if (CONSUMERS > 1) await_phase(TURN_OF(consumer), turn, fault);
        uint last_stage = 0;
        NO_UNROLL
        for (int step = 0; step < STEPS; ++step, cursor = advance(cursor, 1)) {
            local const uchar* stage = scratch + cursor.stage * STAGE_BYTES;
            await_phase(FILLED(cursor.stage), cursor.lap, fault);
            multiply(sums, stage, stage + LEFT_BYTES, SLICES);
            AWAIT_MULTIPLIES(1);
            if (step > 0 && LANE == 0) arrive(EMPTIED(last_stage));
            last_stage = cursor.stage;
        }
        if (CONSUMERS > 1 && LANE == 0) arrive(TURN_OF(consumer ^ 1));
        COLLECT_SUMS(sums);
        if (LANE == 0) arrive(EMPTIED(last_stage));
#if STORES_UNALIGNED
        store_unaligned_tile(ARGUMENTS, corner, sums, &operands,
                             scratch + STAGES * STAGE_BYTES + BARRIER_BYTES);
#elif NORMALIZES
        store_normalized_tile(ARGUMENTS, group, exchange++, corner, sums, &operands);
#else
        store_tile(ARGUMENTS, corner, sums, &operands);
#endif
        cursor = advance(cursor, (CONSUMERS - 1) * STEPS);
    }
}

FUNCTION void run_tile(PARAMETERS, index_t group, local uchar* scratch) {
    global TensorMap* maps = (global TensorMap*)counters + 2 * group;
    if (ITEM == 0) describe_rows(maps, left + LEFT_AT(0, 0, 0), ROWS, LEFT_ROW_BYTES, DEPTH, TILE_ROWS);
    if (ITEM == 32)
        describe_right(maps + 1, right + RIGHT_AT(0, 0, 0), COLUMNS, RIGHT_ROW_BYTES, DEPTH, TILE_COLUMNS);
    if (ITEM >= 64 && ITEM - 64 < 2 * STAGES + 2) {
        set_up_barrier(FILLED(ITEM - 64), ITEM - 64 < STAGES ? 1 : CONSUMER_WARPS);
        PUBLISH_COPIES();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    // The producer hands most of its registers to the consumers.
    if (ITEM < 256) {
        asm volatile(SM_90A("setmaxnreg.inc.sync.aligned.u32 %0;")::"n"(CONSUMER_REGISTERS));
        consume(ARGUMENTS, group, WARP / CONSUMER_WARPS, scratch);
    } else {
        asm volatile(SM_90A("setmaxnreg.dec.sync.aligned.u32 %0;")::"n"(PRODUCER_REGISTERS));
        if (ITEM == 256) produce(ARGUMENTS, group, maps, scratch);
    }
}
