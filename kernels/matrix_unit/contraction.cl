// A contraction on a matrix unit. A group makes TILE_ROWS x TILE_COLUMNS results from K tiles of 64 bytes
// that pass through local memory, the next being fetched while the last is multiplied. A sub-group keeps
// ROW_FRAGMENTS x COLUMN_FRAGMENTS fragments of sums. The operands are aligned runs of 16 bytes along the
// depth. Follows contraction/contraction.cl and fragments.cl.

// A K tile holds the lines of the rows, then those of the columns. The padding spreads them over the banks.
#define PITCH (64 + 16)
#define K_TILE(step) (scratch + ((step) & 1) * (TILE_ROWS + TILE_COLUMNS) * PITCH)
#define TILE_DEPTH (64 / (int)sizeof(LEFT_TYPE))

// Four neighbouring items fetch a line.
#define FETCHES(lines) ((lines) * 4 / ITEMS)
#define FETCH_LINE(fetch) ((fetch) * (ITEMS / 4) + ITEM / 4)
#define FETCHED(k_tile, line) ((local uint4*)((k_tile) + (line) * PITCH))[ITEM % 4]

#define SUB_GROUPS_ACROSS (TILE_COLUMNS / FRAGMENT_COLUMNS / COLUMN_FRAGMENTS)
#define FRAGMENT_ROW(i) ((SUB_GROUP / SUB_GROUPS_ACROSS * ROW_FRAGMENTS + (i)) * FRAGMENT_ROWS)
#define FRAGMENT_COLUMN(j) ((SUB_GROUP % SUB_GROUPS_ACROSS * COLUMN_FRAGMENTS + (j)) * FRAGMENT_COLUMNS)

FUNCTION void multiply_k_tile(local const uchar* k_tile, SUMS sums[][COLUMN_FRAGMENTS]) {
    NO_UNROLL
    for (int byte = 0; byte < 64; byte += 32) {
        AFragment columns[COLUMN_FRAGMENTS];
        UNROLL
        for (int j = 0; j < COLUMN_FRAGMENTS; ++j)
            columns[j] = load_a(k_tile + (TILE_ROWS + FRAGMENT_COLUMN(j)) * PITCH + byte, PITCH);
        UNROLL
        for (int i = 0; i < ROW_FRAGMENTS; ++i) {
            const BFragment rows = load_b(k_tile + FRAGMENT_ROW(i) * PITCH + byte, PITCH);
            UNROLL
            for (int j = 0; j < COLUMN_FRAGMENTS; ++j) sums[i][j] = multiply(columns[j], rows, sums[i][j]);
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t tiles_across = TILES_ACROSS(TILE_COLUMNS), tiles_down = TILES_DOWN(TILE_ROWS);
    const index_t first_column = tile % tiles_across * TILE_COLUMNS;
    const index_t first_row = tile / tiles_across % tiles_down * TILE_ROWS;
    const index_t batch = tile / tiles_across / tiles_down;

    // Rows and columns beyond the edge repeat the last one, and are not stored.
    Row rows[FETCHES(TILE_ROWS)];
    UNROLL
    for (int fetch = 0; fetch < FETCHES(TILE_ROWS); ++fetch)
        rows[fetch] = locate_row(ARGUMENTS, batch, min(first_row + FETCH_LINE(fetch), (index_t)ROWS - 1));

    SUMS sums[ROW_FRAGMENTS][COLUMN_FRAGMENTS] = {0};
    const index_t steps = CEIL_DIVIDE(DEPTH, TILE_DEPTH);
    NO_UNROLL
    for (index_t step = 0; step <= steps; ++step) {
        const index_t depth = step * TILE_DEPTH + ITEM % 4 * (TILE_DEPTH / 4);
        uint4 lefts[FETCHES(TILE_ROWS)] = {0}, rights[FETCHES(TILE_COLUMNS)] = {0};
        UNROLL
        for (int fetch = 0; fetch < FETCHES(TILE_ROWS); ++fetch) {
            global const LEFT_TYPE* address;
            if (locate_left(ARGUMENTS, rows[fetch], depth, &address) && depth < DEPTH)
                lefts[fetch] = *(global const uint4*)address;
        }
        UNROLL
        for (int fetch = 0; fetch < FETCHES(TILE_COLUMNS); ++fetch) {
            const index_t column = min(first_column + FETCH_LINE(fetch), (index_t)COLUMNS - 1);
            if (depth < DEPTH) rights[fetch] = *(global const uint4*)(right + RIGHT_AT(batch, column, depth));
        }

        if (step > 0) multiply_k_tile(K_TILE(step - 1), sums);

        UNROLL
        for (int fetch = 0; fetch < FETCHES(TILE_ROWS); ++fetch)
            FETCHED(K_TILE(step), FETCH_LINE(fetch)) = lefts[fetch];
        UNROLL
        for (int fetch = 0; fetch < FETCHES(TILE_COLUMNS); ++fetch)
            FETCHED(K_TILE(step), TILE_ROWS + FETCH_LINE(fetch)) = rights[fetch];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLL
    for (int i = 0; i < ROW_FRAGMENTS; ++i) {
        UNROLL
        for (int j = 0; j < COLUMN_FRAGMENTS; ++j) {
            const index_t row = first_row + FRAGMENT_ROW(i) + OWN_ROW;
            const index_t column = first_column + FRAGMENT_COLUMN(j) + OWN_COLUMN;
            if (row < ROWS && column < COLUMNS) store_result(ARGUMENTS, batch, row, column, sums[i][j]);
        }
    }
}
