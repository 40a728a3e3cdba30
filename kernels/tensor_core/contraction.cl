// A contraction of f16 or tf32 operands on tensor cores, with sums in f32. Both are aligned chunks of 16
// bytes along the depth. K tiles of 8 chunks pass through a ring of STAGES in local memory; copies run AHEAD
// K tiles before the multiplication, and the stages left over hold K tiles whose multiplication is still
// under way: K_TILES_UNDER_WAY of them, at the end of a step.
//
// With SPLIT_K above 1, that many groups share a tile's depth. Each leaves its sums in `partials`, and the
// last to arrive at the tile's counter adds them up, in a fixed order and SPLITS_AT_ONCE at a time, and sets
// the counter back to 0.
// Follows tile.cl, results.cl and one of mma_sync.cl, wgmma.cl and emulated.cl.

#define CHUNK (16 / (int)sizeof(LEFT_TYPE))
#define K_TILE (8 * CHUNK)
#define LEFT_BYTES (TILE_ROWS * 128)
#define STAGE_BYTES (LEFT_BYTES + TILE_COLUMNS * 128)
#define STEPS CEIL_DIVIDE(CEIL_DIVIDE(DEPTH, K_TILE), SPLIT_K)
#define IN_DEPTH(depth) (DEPTH % (K_TILE * SPLIT_K) == 0 || (depth) < DEPTH)
// Eight items copy a row, so an item copies the same chunk of every COPY_ROWS-th row.
#define COPY_ROWS (ITEMS / 8)
#define LEFT_COPIES (TILE_ROWS / COPY_ROWS)
#define RIGHT_COPIES (TILE_COLUMNS / COPY_ROWS)
#define COPIED_COLUMN(i) COLUMN_OF((i) * COPY_ROWS + ITEM / 8)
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

// Starts the copies of the first AHEAD K tiles. In a megakernel, weights need not wait for the stage before.
FUNCTION void fill_ring(PARAMETERS, const Sources* sources, index_t depth, local uchar* to) {
#if PRELOADS_RIGHT
    NO_UNROLL
    for (int step = 0; step < AHEAD; ++step)
        copy_right(ARGUMENTS, sources, depth + step * K_TILE, to + step * STAGE_BYTES);
    NO_UNROLL
    for (int step = AHEAD + ITEM % 8; step < STEPS; step += 8) {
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
// True in the group that now holds the sums of all splits.
FUNCTION bool reduce_split_k(PARAMETERS, index_t tile, int split, float* sums, local uchar* scratch) {
    global float4* shares = (global float4*)partials + tile * SPLIT_K * (TILE_ROWS * TILE_COLUMNS / 4) + ITEM;
    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS / 4; ++i)
        shares[(split * BANDS * BAND_SUMS / 4 + i) * ITEMS] = from_lanes_4(sums + i * 4);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) *(local int*)scratch = count_arrival(counters + tile, SPLIT_K - 1) == SPLIT_K - 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*(local int*)scratch) return false;

    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS; ++i) sums[i] = -0.0f;
    NO_UNROLL
    for (int first = 0; first < SPLIT_K; first += SPLITS_AT_ONCE) {
        UNROLL
        for (int i = 0; i < BANDS * BAND_SUMS / 4; ++i) {
            float4 total = from_lanes_4(sums + i * 4);
            UNROLL
            for (int other = 0; other < SPLITS_AT_ONCE; ++other)
                total += shares[((first + other) * BANDS * BAND_SUMS / 4 + i) * ITEMS];
            to_lanes_4(total, sums + i * 4);
        }
    }
    return true;
}
#endif

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int split = (uindex_t)tile % SPLIT_K;
    tile = (uindex_t)tile / SPLIT_K;
    const Corner corner = corner_of(ARGUMENTS, tile);
    const index_t depth = split * STEPS * K_TILE + ITEM % 8 * CHUNK;
    local uchar* to = scratch + SWIZZLED(ITEM / 8, ITEM % 8);

    Sources sources;
    find_sources(ARGUMENTS, corner, &sources);
    fill_ring(ARGUMENTS, &sources, depth, to);
    TileOperands operands;
    fetch_first_operands(ARGUMENTS, corner, &operands);

    float sums[BANDS][BAND_SUMS] = {0};
    int reading = 0, writing = AHEAD % STAGES;
    NO_UNROLL
    for (index_t step = 0; step < STEPS; ++step) {
        AWAIT_COPIES(AHEAD - 1);
        PUBLISH_COPIES();
        barrier(CLK_LOCAL_MEM_FENCE);
        local const uchar* stage = scratch + reading * STAGE_BYTES;
        if (IS_ASYNCHRONOUS) multiply(sums, stage, stage + LEFT_BYTES, SLICES);
        if (step + AHEAD < STEPS) {
            copy_left(ARGUMENTS, &sources, depth + (step + AHEAD) * K_TILE, to + writing * STAGE_BYTES);
            copy_right(ARGUMENTS, &sources, depth + (step + AHEAD) * K_TILE, to + writing * STAGE_BYTES);
        }
        commit_copies();
        if (!IS_ASYNCHRONOUS) multiply(sums, stage, stage + LEFT_BYTES, SLICES);
        AWAIT_MULTIPLIES(K_TILES_UNDER_WAY);
        reading = reading + 1 == STAGES ? 0 : reading + 1;
        writing = writing + 1 == STAGES ? 0 : writing + 1;
    }
    COLLECT_SUMS(sums);
#if SPLIT_K > 1
    if (!reduce_split_k(ARGUMENTS, tile, split, sums[0], scratch)) return;
#endif
    store_tile(ARGUMENTS, corner, sums, &operands);
}
