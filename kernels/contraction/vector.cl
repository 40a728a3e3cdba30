// A contraction for CPUs. One item keeps TILE_ROWS x VECTORS vector registers of sums. The right operand is
// packed in blocks of the tile's columns, and the left one is contiguous for RUN steps of the depth.
// Tiles go down the rows first, so that a block of weights stays in the cache. If it IS_INTEGER, the sums of
// each run are exact, and are added up as integers.

#define TILE_COLUMNS (VECTORS * WIDTH)

// Rows whose address is 0 lie in the padding. Without `has_padding` the test for them compiles away.
FUNCTION void multiply_run(PARAMETERS, global const LEFT_TYPE** lefts, global const RIGHT_TYPE* rights,
                           index_t steps, bool has_padding, FLOATS(WIDTH) sums[][VECTORS]) {
    for (index_t step = 0; step < steps; ++step, rights += TILE_COLUMNS) {
        FLOATS(WIDTH) values[VECTORS];
        UNROLL
        for (int j = 0; j < VECTORS; ++j) values[j] = LOAD(RIGHT_TYPE, WIDTH, rights + j * WIDTH);
        UNROLL
        for (int i = 0; i < TILE_ROWS; ++i) {
            if (has_padding && lefts[i] == 0) continue;
            const float factor = LOAD(LEFT_TYPE, 1, lefts[i] + step);
            UNROLL
            for (int j = 0; j < VECTORS; ++j) sums[i][j] += factor * values[j];
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t tiles_across = TILES_ACROSS(TILE_COLUMNS), tiles_down = TILES_DOWN(TILE_ROWS);
    const index_t first_row = tile % tiles_down * TILE_ROWS;
    const index_t first_column = tile / tiles_down % tiles_across * TILE_COLUMNS;
    const index_t batch = tile / tiles_down / tiles_across;

    Row rows[TILE_ROWS];
    for (int i = 0; i < TILE_ROWS; ++i)
        rows[i] = locate_row(ARGUMENTS, batch, min(first_row + i, (index_t)ROWS - 1));

    FLOATS(WIDTH) sums[TILE_ROWS][VECTORS] = {0};
    PASTE(int, WIDTH) totals[TILE_ROWS * VECTORS] = {0};
    NO_UNROLL
    for (index_t depth = 0; depth < DEPTH; depth += RUN) {
        global const LEFT_TYPE* lefts[TILE_ROWS];
        bool has_padding = false;
        UNROLL
        for (int i = 0; i < TILE_ROWS; ++i) {
            const bool inside = locate_left(ARGUMENTS, rows[i], depth, &lefts[i]);
            if (!inside) lefts[i] = 0;
            has_padding |= !inside;
        }
        global const RIGHT_TYPE* rights = right + RIGHT_AT(batch, first_column, depth);
        if (has_padding)
            multiply_run(ARGUMENTS, lefts, rights, RUN, true, sums);
        else
            multiply_run(ARGUMENTS, lefts, rights, IS_INTEGER ? min((index_t)RUN, DEPTH - depth) : RUN, false,
                         sums);
#if IS_INTEGER
        UNROLL
        for (int i = 0; i < TILE_ROWS * VECTORS; ++i) {
            totals[i] += PASTE(convert_int, WIDTH)(sums[i / VECTORS][i % VECTORS]);
            sums[i / VECTORS][i % VECTORS] = 0;
        }
#endif
    }

    // Indexing `sums` in a loop would move it out of the registers, and unrolling repeats the epilogue.
    FLOATS(WIDTH) results[TILE_ROWS * VECTORS];
    UNROLL
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i)
        results[i] = IS_INTEGER ? PASTE(as_float, WIDTH)(totals[i]) : sums[i / VECTORS][i % VECTORS];
    NO_UNROLL
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i) {
        const index_t row = first_row + i / VECTORS, column = first_column + i % VECTORS * WIDTH;
        if (row < ROWS && column < COLUMNS) store_result(ARGUMENTS, batch, row, column, results[i]);
    }
}
