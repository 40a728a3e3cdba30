// A contraction of f16 operands on tensor cores, with sums in f32. Both operands are aligned runs of 8
// along the depth. Slabs of 64 pass through a ring of STAGES in local memory; copies run AHEAD slabs before
// the multiplication, and the stages left over hold slabs whose multiplication is still under way.
//
// With SPLITS above 1, that many groups share a tile's depth. Each leaves its sums in `partials`, and the
// last to arrive at the tile's counter adds them up, in a fixed order, and sets the counter back to 0.
// Follows tile.cl and one of mma_sync.cl, wgmma.cl and emulated.cl.

#define LEFT_BYTES (TILE_ROWS * 128)
#define STAGE_BYTES (LEFT_BYTES + TILE_COLUMNS * 128)
#define STEPS CEIL_DIVIDE(CEIL_DIVIDE(DEPTH, 64), SPLITS)
#define IN_DEPTH(depth) (DEPTH % (64 * SPLITS) == 0 || (depth) < DEPTH)
// Eight items copy a row, so an item copies the same chunk of every COPY_ROWS-th row.
#define COPY_ROWS (ITEMS / 8)
#define LEFT_COPIES (TILE_ROWS / COPY_ROWS)
#define RIGHT_COPIES (TILE_COLUMNS / COPY_ROWS)

typedef struct {
    Row rows[LEFT_COPIES];
    index_t columns[RIGHT_COPIES];
} Sources;

FUNCTION void copy_slab(PARAMETERS, const Sources* sources, index_t first_depth, local uchar* stage) {
    if (ITEM % 8 >= 2 * SLICES) return;
    const index_t depth = first_depth + ITEM % 8 * 8;
    local uchar* to = stage + SWIZZLED(ITEM / 8, ITEM % 8);
    UNROLL
    for (int i = 0; i < LEFT_COPIES; ++i) {
        global const f16* from;
        const bool inside = locate_left(ARGUMENTS, sources->rows[i], depth, &from);
        copy_chunk(to + i * COPY_ROWS * 128, from, inside && IN_DEPTH(depth));
    }
    UNROLL
    for (int i = 0; i < RIGHT_COPIES; ++i)
        copy_chunk(to + LEFT_BYTES + i * COPY_ROWS * 128, right + (sources->columns[i] + depth),
                   IN_DEPTH(depth));
}

#if SPLITS > 1
// True in the group that now holds the sums of all splits.
FUNCTION bool gather_splits(PARAMETERS, index_t tile, int split, float* sums, local uchar* scratch) {
    global float4* shares = (global float4*)partials + tile * SPLITS * (TILE_ROWS * TILE_COLUMNS / 4) + ITEM;
    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS / 4; ++i)
        shares[(split * BANDS * BAND_SUMS / 4 + i) * ITEMS] = from_lanes_4(sums + i * 4);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) {
        DEVICE_FENCE();
        const bool is_last = atomic_inc(counters + tile) == SPLITS - 1;
        if (is_last) counters[tile] = 0;
        DEVICE_FENCE();
        *(local int*)scratch = is_last;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*(local int*)scratch) return false;

    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS / 4; ++i) {
        float4 total = 0;
        UNROLL
        for (int other = 0; other < SPLITS; ++other)
            total += shares[(other * BANDS * BAND_SUMS / 4 + i) * ITEMS];
        to_lanes_4(total, sums + i * 4);
    }
    return true;
}
#endif

// Rows and columns beyond the edge repeat the last one, and are not stored.
#define LAST_ROW ((index_t)ROWS - 1)
#define RESULT_ROW(band, lower) (first_row + BAND_ROW(band) + (lower) * 8 + LANE / 4)
#define FETCH(band, lower, block)                                                                            \
    fetch_operands(ARGUMENTS, batch, min(RESULT_ROW(band, lower), LAST_ROW),                                 \
                   COLUMNS % TILE_COLUMNS == 0                                                               \
                       ? first_column + BLOCK_COLUMN(block)                                                  \
                       : min(first_column + BLOCK_COLUMN(block), ((index_t)COLUMNS - 1) & ~7))

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int split = (uindex_t)tile % SPLITS;
    tile = (uindex_t)tile / SPLITS;
    const uindex_t tiles_across = CEIL_DIVIDE(COLUMNS, TILE_COLUMNS),
                   tiles_down = CEIL_DIVIDE(ROWS, TILE_ROWS);
    const index_t batch = BATCHES == 1 ? 0 : tile / tiles_across / tiles_down;
    const index_t first_column = tile % tiles_across * TILE_COLUMNS;
    const index_t first_row = (tile / tiles_across - batch * tiles_down) * TILE_ROWS;
    const index_t first_depth = split * STEPS * 64;

    Sources sources;
    UNROLL
    for (int i = 0; i < LEFT_COPIES; ++i)
        sources.rows[i] = locate_row(ARGUMENTS, batch, min(first_row + i * COPY_ROWS + ITEM / 8, LAST_ROW));
    UNROLL
    for (int i = 0; i < RIGHT_COPIES; ++i) {
        const index_t column = first_column + COLUMN_OF(i * COPY_ROWS + ITEM / 8);
        sources.columns[i] =
            RIGHT_AT(batch, COLUMNS % TILE_COLUMNS == 0 ? column : min(column, (index_t)COLUMNS - 1), 0);
    }
    UNROLL
    for (int step = 0; step < AHEAD; ++step) {
        if (step < STEPS)
            copy_slab(ARGUMENTS, &sources, first_depth + step * 64, scratch + step * STAGE_BYTES);
        commit_copies();
    }

    Operands operands[BANDS][2][BLOCKS];
#if FETCH_EARLY
    UNROLL
    for (int i = 0; i < BANDS * 2 * BLOCKS; ++i)
        operands[i / BLOCKS / 2][i / BLOCKS % 2][i % BLOCKS] =
            FETCH(i / BLOCKS / 2, i / BLOCKS % 2, i % BLOCKS);
#endif

    float sums[BANDS][BAND_SUMS] = {0};
    int reading = 0, writing = AHEAD % STAGES;
    NO_UNROLL
    for (index_t step = 0; step < STEPS; ++step) {
        AWAIT_COPIES(AHEAD - 1);
        PUBLISH_COPIES();
        barrier(CLK_LOCAL_MEM_FENCE);
        local const uchar* stage = scratch + reading * STAGE_BYTES;
        if (IS_ASYNCHRONOUS) multiply(sums, stage, stage + LEFT_BYTES, SLICES);
        if (step + AHEAD < STEPS)
            copy_slab(ARGUMENTS, &sources, first_depth + (step + AHEAD) * 64,
                      scratch + writing * STAGE_BYTES);
        commit_copies();
        if (!IS_ASYNCHRONOUS) multiply(sums, stage, stage + LEFT_BYTES, SLICES);
        AWAIT_MULTIPLIES(STAGES > AHEAD + 1 ? 1 : 0);
        reading = reading + 1 == STAGES ? 0 : reading + 1;
        writing = writing + 1 == STAGES ? 0 : writing + 1;
    }
    COLLECT_SUMS(sums);
#if SPLITS > 1
    if (!gather_splits(ARGUMENTS, tile, split, sums[0], scratch)) return;
#endif

    UNROLL
    for (int band = 0; band < BANDS; ++band) {
        UNROLL
        for (int lower = 0; lower < 2; ++lower) {
            if (!FETCH_EARLY) UNROLL
            for (int block = 0; block < BLOCKS; ++block)
                operands[band][lower][block] = FETCH(band, lower, block);
            UNROLL
            for (int block = 0; block < BLOCKS; ++block) {
                const index_t row = RESULT_ROW(band, lower), column = first_column + BLOCK_COLUMN(block);
                if ((ROWS % TILE_ROWS == 0 || row < ROWS) &&
                    (COLUMNS % TILE_COLUMNS == 0 || column < COLUMNS))
                    finish_result(ARGUMENTS, batch, row, column, block_results(sums[band], lower, block),
                                  operands[band][lower][block]);
            }
        }
    }
}
