// A contraction on tensor cores, with sums in f32. Both operands are aligned chunks of 16
// bytes along the depth. K tiles of 8 chunks pass through a ring of STAGES in local memory; copies run AHEAD
// K tiles before the multiplication, and the stages left over hold K tiles whose multiplication is still
// under way: K_TILES_UNDER_WAY of them, at the end of a step. DEPTH_FITS says that no copy reaches beyond the
// depth, not even of the first AHEAD.
//
// With SPLIT_K above 1, that many groups share a tile's depth. Each leaves its sums in `partials`, and the
// last to arrive at the tile's counter adds them up, in a fixed order and SPLITS_AT_ONCE at a time, and sets
// the counter back to 0.
//
// With RUN_STEPS above 0, the tensor cores sum only so many K tiles, and those sums are added up in f32.
// Where it CONVERTS, wgmma_f32.cl multiplies. Where it NORMALIZES its rows, row_norm.cl does that, which
// needs the whole depth in one sum. Follows tile.cl, one of mma_sync.cl, wgmma.cl and emulated.cl, and
// results.cl or, where it STORES_UNALIGNED, unaligned_results.cl.

#define CHUNK (16 / (int)sizeof(LEFT_TYPE))
#define K_TILE (8 * CHUNK)
#define LEFT_BYTES (TILE_ROWS * 128)
#define STAGE_BYTES (LEFT_BYTES + TILE_COLUMNS * 128)
#define STEPS CEIL_DIVIDE(CEIL_DIVIDE(DEPTH, K_TILE), SPLIT_K)
#define IN_DEPTH(depth) (DEPTH_FITS || (depth) < DEPTH)
// Eight items copy a row, so an item copies the same chunk of every COPY_ROWS-th row.
#define COPY_ROWS (ITEMS / 8)
#define LEFT_COPIES (TILE_ROWS / COPY_ROWS)
#define RIGHT_COPIES (TILE_COLUMNS / COPY_ROWS)
#define COPIED_ROW(i) ((i) * COPY_ROWS + ITEM / 8)
#define COPIED_COLUMN(i) (STORES_UNALIGNED ? COPIED_ROW(i) : COLUMN_OF(COPIED_ROW(i)))
#define HAS_COLUMN(sources, i) (COLUMNS_FIT || COPIED_COLUMN(i) < sources->columns_left)

typedef struct {
    Row rows[LEFT_COPIES];
    index_t columns[RIGHT_COPIES];
    // From the item's first row and column to the edge. Those beyond it are zeros.
    index_t rows_left, columns_left;
} Sources;

FUNCTION void find_sources(PARAMETERS, Corner corner, Sources* sources) {
    sources->rows_left = ROWS_FIT ? TILE_ROWS : ROWS - corner.first_row - ITEM / 8;
    sources->columns_left = COLUMNS - corner.first_column;
    UNROLL
    for (int i = 0; i < LEFT_COPIES; ++i)
        sources->rows[i] = locate_row(ARGUMENTS, corner.batch, corner.first_row + i * COPY_ROWS + ITEM / 8);
    UNROLL
    for (int i = 0; i < RIGHT_COPIES; ++i)
        sources->columns[i] = RIGHT_AT(corner.batch, corner.first_column + COPIED_COLUMN(i), 0);
}

// Both take the depth of this item's chunk, and the place of its first one in a stage.
FUNCTION void copy_left(PARAMETERS, const Sources* sources, index_t depth, local uchar* to) {
    if (ITEM % 8 >= 2 * SLICES) return;
    UNROLL
    for (int i = 0; i < LEFT_COPIES; ++i) {
        global const LEFT_TYPE* from;
        const bool inside =
            locate_left(ARGUMENTS, sources->rows[i], depth, &from) && i * COPY_ROWS < sources->rows_left;
        if (REREADS_LEFT)
            copy_chunk_cached(to + i * COPY_ROWS * 128, from, inside && IN_DEPTH(depth));
        else
            copy_chunk(to + i * COPY_ROWS * 128, from, inside && IN_DEPTH(depth));
    }
}

FUNCTION void copy_right(PARAMETERS, const Sources* sources, index_t depth, local uchar* to) {
    if (ITEM % 8 >= 2 * SLICES) return;
    UNROLL
    for (int i = 0; i < RIGHT_COPIES; ++i)
        copy_chunk(to + LEFT_BYTES + i * COPY_ROWS * 128, right + (sources->columns[i] + depth),
                   IN_DEPTH(depth) && HAS_COLUMN(sources, i));
}

// Starts the copies of the first AHEAD K tiles. In a megakernel, weights need not wait for the stage before,
// and the top tile of each column has the rest of them brought into the L2 cache.
FUNCTION void fill_ring(PARAMETERS, const Sources* sources, bool is_top, index_t depth, local uchar* to) {
#if PRELOADS_RIGHT
    NO_UNROLL
    for (int step = 0; step < AHEAD; ++step)
        copy_right(ARGUMENTS, sources, depth + step * K_TILE, to + step * STAGE_BYTES);
    NO_UNROLL
    for (int step = AHEAD + ITEM % 8; step < STEPS && is_top; step += 8) {
        const index_t later = depth - ITEM % 8 * CHUNK + step * K_TILE;
        UNROLL
        for (int i = 0; i < RIGHT_COPIES; ++i)
            if (IN_DEPTH(later) && HAS_COLUMN(sources, i))
                prefetch_line(right + (sources->columns[i] + later));
    }
    AWAIT_INPUTS();
#endif
    NO_UNROLL
    for (int step = 0; step < AHEAD; ++step) {
        copy_left(ARGUMENTS, sources, depth + step * K_TILE, to + step * STAGE_BYTES);
        if (!PRELOADS_RIGHT) copy_right(ARGUMENTS, sources, depth + step * K_TILE, to + step * STAGE_BYTES);
        commit_copies();
    }
}

#if SPLIT_K > 1
#define FOUR_SUMS PASTE(SUM_TYPE, 4)
#define FOUR_FROM(sums) (FOUR_SUMS)((sums)[0], (sums)[1], (sums)[2], (sums)[3])

// True in the group that now holds the sums of all splits.
FUNCTION bool reduce_split_k(PARAMETERS, index_t tile, int split, SUM_TYPE* sums, local uchar* scratch) {
    global FOUR_SUMS* shares =
        (global FOUR_SUMS*)partials + tile * SPLIT_K * (TILE_ROWS * TILE_COLUMNS / 4) + ITEM;
    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS / 4; ++i)
        shares[(split * BANDS * BAND_SUMS / 4 + i) * ITEMS] = FOUR_FROM(sums + i * 4);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) *(local int*)scratch = count_arrival(counters + tile, SPLIT_K - 1) == SPLIT_K - 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*(local int*)scratch) return false;

    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS; ++i) sums[i] = (SUM_TYPE)-0.0f;
    NO_UNROLL
    for (int first = 0; first < SPLIT_K; first += SPLITS_AT_ONCE) {
        UNROLL
        for (int i = 0; i < BANDS * BAND_SUMS / 4; ++i) {
            FOUR_SUMS total = FOUR_FROM(sums + i * 4);
            UNROLL
            for (int other = 0; other < SPLITS_AT_ONCE; ++other)
                total += shares[((first + other) * BANDS * BAND_SUMS / 4 + i) * ITEMS];
            sums[i * 4] = total.x;
            sums[i * 4 + 1] = total.y;
            sums[i * 4 + 2] = total.z;
            sums[i * 4 + 3] = total.w;
        }
    }
    return true;
}
#endif

// The stages that the next step multiplies and fills, and what has been noted of those before.
typedef struct {
    int reading, writing;
#if NORMALIZES
    RowSums rows;
#endif
} Ring;

// Starts the copies that belong to a step.
FUNCTION void copy_ahead(PARAMETERS, const Sources* sources, index_t depth, index_t step,
                         local uchar* stage) {
    if (step + AHEAD < STEPS) {
        local uchar* to = stage + SWIZZLED(ITEM / 8, ITEM % 8);
        copy_left(ARGUMENTS, sources, depth + (step + AHEAD) * K_TILE, to);
        copy_right(ARGUMENTS, sources, depth + (step + AHEAD) * K_TILE, to);
    }
    commit_copies();
}

// Does this item's part in making the oldest K tile ready for the multiplication.
FUNCTION void receive(local uchar* stage) {
    AWAIT_COPIES(AHEAD - 1);
#if CONVERTS
    convert_right(stage + LEFT_BYTES);
#endif
    PUBLISH_COPIES();
}

#define STAGE(number) (scratch + (number) * STAGE_BYTES)
#define NEXT(number) ((number) + 1 == STAGES ? 0 : (number) + 1)

// Adds the K tiles from `first` up to `end` to the sums.
FUNCTION void take_steps(PARAMETERS, const Sources* sources, index_t depth, index_t first, index_t end,
                         Ring* ring, SUM_TYPE sums[][BAND_SUMS], local uchar* scratch) {
    NO_UNROLL
    for (index_t step = first; step < end; ++step) {
        local const uchar* stage = STAGE(ring->reading);
#if CONVERTS
        // Two warpgroups take turns: one prepares the next K tile while the other multiplies.
        const bool prepares_first = AHEAD > 1 && this_warpgroup() == 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL
        for (int turn = 0; turn < 2; ++turn) {
            if (prepares_first == (turn == 0) && step + 1 < STEPS) {
                copy_ahead(ARGUMENTS, sources, depth, step, STAGE(ring->writing));
                receive(STAGE(NEXT(ring->reading)));
            }
            if (turn == 0) convert_and_multiply(sums, stage, stage + LEFT_BYTES);
        }
#else
        receive(STAGE(ring->reading));
        barrier(CLK_LOCAL_MEM_FENCE);
        if (IS_ASYNCHRONOUS) multiply(sums, stage, stage + LEFT_BYTES, SLICES);
#if NORMALIZES
        // These loads would queue behind the copies.
        const RowTile rows = load_rows(stage);
#endif
        copy_ahead(ARGUMENTS, sources, depth, step, STAGE(ring->writing));
        if (!IS_ASYNCHRONOUS) multiply(sums, stage, stage + LEFT_BYTES, SLICES);
#if NORMALIZES
        add_rows(&ring->rows, &rows);
#endif
#endif
        AWAIT_MULTIPLIES(K_TILES_UNDER_WAY);
        ring->reading = NEXT(ring->reading);
        ring->writing = NEXT(ring->writing);
    }
    COLLECT_SUMS(sums);
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int split = (uindex_t)tile % SPLIT_K;
    tile = (uindex_t)tile / SPLIT_K;
    const Corner corner = corner_of(ARGUMENTS, tile);
    const index_t depth = split * STEPS * K_TILE + ITEM % 8 * CHUNK;

    Sources sources;
    find_sources(ARGUMENTS, corner, &sources);
    fill_ring(ARGUMENTS, &sources, corner.first_row == 0, depth, scratch + SWIZZLED(ITEM / 8, ITEM % 8));
    TileOperands operands;
    fetch_first_operands(ARGUMENTS, corner, &operands);

    SUM_TYPE sums[BANDS][BAND_SUMS] = {0};
    Ring ring = {0, AHEAD % STAGES};
    if (CONVERTS) receive(STAGE(0));
#if RUN_STEPS == 0
    take_steps(ARGUMENTS, &sources, depth, 0, STEPS, &ring, sums, scratch);
#else
    NO_UNROLL
    for (index_t first = 0; first < STEPS; first += RUN_STEPS) {
        float run[BANDS][BAND_SUMS] = {0};
        take_steps(ARGUMENTS, &sources, depth, first, min(first + RUN_STEPS, (index_t)STEPS), &ring, run,
                   scratch);
        UNROLL
        for (int i = 0; i < BANDS * BAND_SUMS; ++i)
            sums[i / BAND_SUMS][i % BAND_SUMS] += run[i / BAND_SUMS][i % BAND_SUMS];
    }
#endif
#if SPLIT_K > 1
    if (!reduce_split_k(ARGUMENTS, tile, split, sums[0], scratch)) return;
#endif
#if NORMALIZES
    scale_rows(ARGUMENTS, &ring.rows, sums);
#endif
#if STORES_UNALIGNED
    barrier(CLK_LOCAL_MEM_FENCE);
    store_unaligned_tile(ARGUMENTS, corner, sums, &operands, scratch);
#else
    store_tile(ARGUMENTS, corner, sums, &operands);
#endif
}
