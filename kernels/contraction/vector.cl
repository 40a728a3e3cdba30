// A contraction for CPUs. One item keeps TILE_ROWS x VECTORS vector registers of sums. The right operand is
// packed in blocks of the tile's columns, and the left one is contiguous for RUN steps of the depth.
// Tiles go down the rows first, so that a block of weights stays in the cache.
//
// Follows vector_floats.cl or vector_vnni.cl, which define `Sums`, RESULT and `multiply_run`. For that, rows
// whose address is 0 lie in the padding. Without `has_padding` the test for them compiles away.

#define TILE_COLUMNS (VECTORS * WIDTH)

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t tiles_across = TILES_ACROSS(TILE_COLUMNS), tiles_down = TILES_DOWN(TILE_ROWS);
    const index_t first_row = tile % tiles_down * TILE_ROWS;
    const index_t first_column = tile / tiles_down % tiles_across * TILE_COLUMNS;
    const index_t batch = tile / tiles_down / tiles_across;

    Row rows[TILE_ROWS];
    for (int i = 0; i < TILE_ROWS; ++i)
        rows[i] = locate_row(ARGUMENTS, batch, min(first_row + i, (index_t)ROWS - 1));

    Sums sums = {0};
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
            multiply_run(lefts, rights, RUN, true, &sums);
        else
            multiply_run(lefts, rights, RUNS_FIT ? RUN : min((index_t)RUN, DEPTH - depth), false, &sums);
    }

    // Indexing `sums` in a loop would move it out of the registers, and unrolling repeats the epilogue.
    VECTOR(ACCUMULATOR, WIDTH) results[TILE_ROWS * VECTORS];
    UNROLL
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i) results[i] = RESULT(sums, i / VECTORS, i % VECTORS);
    NO_UNROLL
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i) {
        const index_t row = first_row + i / VECTORS, column = first_column + i % VECTORS * WIDTH;
        if (row < ROWS && column < COLUMNS) store_result(ARGUMENTS, batch, row, column, results[i]);
    }
}
