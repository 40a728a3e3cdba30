// A contraction for any GPU. A group makes TILE_ROWS x TILE_COLUMNS results from K tiles of TILE_DEPTH that
// pass through local memory, the next being fetched while the last is multiplied. An item keeps
// ROW_BLOCKS x COLUMN_BLOCKS blocks of 4 x 4 sums, spread so that neighbours read neighbouring vectors.
// The operands are aligned runs of LEFT_WIDTH and RIGHT_WIDTH along the depth.

#define SUMS VECTOR(ACCUMULATOR, 4)
#define MULTIPLY_ADD PASTE(multiply_add_, ACCUMULATOR)
#define multiply_add_f32(factor, values, sums) ((factor) * (values) + (sums))
#define multiply_add_i32(factor, values, sums) mad24((int4)(factor), values, sums)

#define ITEMS_ACROSS (TILE_COLUMNS / 4 / COLUMN_BLOCKS)
#define ITEMS_DOWN (ITEMS / ITEMS_ACROSS)
// A K tile is stored depth by depth. The padding spreads its transposing stores over the banks.
#define LEFT_PITCH (TILE_ROWS + 4)
#define RIGHT_PITCH (TILE_COLUMNS + 4)
#define K_TILE_ELEMENTS (TILE_DEPTH * (LEFT_PITCH + RIGHT_PITCH))
// The vectors that an item fetches for one K tile, and where in the K tile each belongs.
#define FETCHES(lines, width) CEIL_DIVIDE(lines* TILE_DEPTH / width, ITEMS)
#define FETCH_LINE(fetch, width) ((fetch * ITEMS + ITEM) / (TILE_DEPTH / width))
#define FETCH_DEPTH(width) (ITEM % (TILE_DEPTH / width) * width)
#define PUT(k_tile, pitch, lines, type, width, fetched)                                                      \
    UNROLL                                                                                                   \
    for (int fetch = 0; fetch < FETCHES(lines, width); ++fetch) {                                            \
        float lanes[width];                                                                                  \
        TO_LANES(width, WIDEN(type, width, fetched[fetch]), lanes);                                          \
        if (lines * TILE_DEPTH / width % ITEMS == 0 || FETCH_LINE(fetch, width) < lines) UNROLL              \
        for (int lane = 0; lane < width; ++lane)                                                             \
            (k_tile)[(FETCH_DEPTH(width) + lane) * pitch + FETCH_LINE(fetch, width)] = lanes[lane];          \
    }

FUNCTION void multiply_k_tile(local const ACCUMULATOR* k_tile, int down, int across,
                              SUMS sums[][COLUMN_BLOCKS]) {
    local const SUMS* lefts = (local const SUMS*)k_tile + down;
    local const SUMS* rights = (local const SUMS*)(k_tile + TILE_DEPTH * LEFT_PITCH) + across;
    UNROLL
    for (int depth = 0; depth < TILE_DEPTH; ++depth) {
        SUMS factors[ROW_BLOCKS];
        UNROLL
        for (int block = 0; block < ROW_BLOCKS; ++block)
            factors[block] = lefts[depth * LEFT_PITCH / 4 + block * ITEMS_DOWN];
        UNROLL
        for (int block = 0; block < COLUMN_BLOCKS; ++block) {
            const SUMS values = rights[depth * RIGHT_PITCH / 4 + block * ITEMS_ACROSS];
            UNROLL
            for (int i = 0; i < ROW_BLOCKS * 4; ++i) {
                const SUMS four = factors[i / 4];
                const ACCUMULATOR factor = i % 4 == 0   ? four.x
                                           : i % 4 == 1 ? four.y
                                           : i % 4 == 2 ? four.z
                                                        : four.w;
                sums[i][block] = MULTIPLY_ADD(factor, values, sums[i][block]);
            }
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t tiles_across = TILES_ACROSS(TILE_COLUMNS), tiles_down = TILES_DOWN(TILE_ROWS);
    const index_t first_column = tile % tiles_across * TILE_COLUMNS;
    const index_t first_row = tile / tiles_across % tiles_down * TILE_ROWS;
    const index_t batch = tile / tiles_across / tiles_down;
    const int across = ITEM % ITEMS_ACROSS, down = ITEM / ITEMS_ACROSS;

    // Rows and columns beyond the edge repeat the last one, and are not stored.
    Row rows[FETCHES(TILE_ROWS, LEFT_WIDTH)];
    UNROLL
    for (int fetch = 0; fetch < FETCHES(TILE_ROWS, LEFT_WIDTH); ++fetch)
        rows[fetch] =
            locate_row(ARGUMENTS, batch, min(first_row + FETCH_LINE(fetch, LEFT_WIDTH), (index_t)ROWS - 1));

    SUMS sums[ROW_BLOCKS * 4][COLUMN_BLOCKS] = {0};
    const index_t steps = CEIL_DIVIDE(DEPTH, TILE_DEPTH);
    NO_UNROLL
    for (index_t step = 0; step <= steps; ++step) {
        VECTOR(LEFT_TYPE, LEFT_WIDTH) lefts[FETCHES(TILE_ROWS, LEFT_WIDTH)] = {0};
        VECTOR(RIGHT_TYPE, RIGHT_WIDTH) rights[FETCHES(TILE_COLUMNS, RIGHT_WIDTH)] = {0};
        UNROLL
        for (int fetch = 0; fetch < FETCHES(TILE_ROWS, LEFT_WIDTH); ++fetch) {
            const index_t depth = step * TILE_DEPTH + FETCH_DEPTH(LEFT_WIDTH);
            global const LEFT_TYPE* address;
            if (locate_left(ARGUMENTS, rows[fetch], depth, &address) && depth < DEPTH)
                lefts[fetch] = STORED(LEFT_TYPE, LEFT_WIDTH, address);
        }
        UNROLL
        for (int fetch = 0; fetch < FETCHES(TILE_COLUMNS, RIGHT_WIDTH); ++fetch) {
            const index_t depth = step * TILE_DEPTH + FETCH_DEPTH(RIGHT_WIDTH);
            const index_t column = min(first_column + FETCH_LINE(fetch, RIGHT_WIDTH), (index_t)COLUMNS - 1);
            if (depth < DEPTH)
                rights[fetch] = STORED(RIGHT_TYPE, RIGHT_WIDTH, right + RIGHT_AT(batch, column, depth));
        }

        if (step > 0)
            multiply_k_tile((local ACCUMULATOR*)scratch + (~step & 1) * K_TILE_ELEMENTS, down, across, sums);

        local ACCUMULATOR* k_tile = (local ACCUMULATOR*)scratch + (step & 1) * K_TILE_ELEMENTS;
        PUT(k_tile, LEFT_PITCH, TILE_ROWS, LEFT_TYPE, LEFT_WIDTH, lefts)
        PUT(k_tile + TILE_DEPTH * LEFT_PITCH, RIGHT_PITCH, TILE_COLUMNS, RIGHT_TYPE, RIGHT_WIDTH, rights)
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLL
    for (int i = 0; i < ROW_BLOCKS * 4; ++i) {
        UNROLL
        for (int block = 0; block < COLUMN_BLOCKS; ++block) {
            const index_t row = first_row + (i / 4 * ITEMS_DOWN + down) * 4 + i % 4;
            const index_t column = first_column + (block * ITEMS_ACROSS + across) * 4;
            if (row < ROWS && column < COLUMNS) store_result(ARGUMENTS, batch, row, column, sums[i][block]);
        }
    }
}
