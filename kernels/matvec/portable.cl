// A matrix-vector product for any device. LANES neighbouring items share TILE_ROWS x TILE_COLUMNS results,
// and take turns at runs of 16 along the depth. Follows matvec.cl, and levels.cl if it IS_PACKED.

#if IS_PACKED
#define LOAD_WEIGHTS(position) unpack_run(ARGUMENTS, position)
#else
#define LOAD_WEIGHTS(position) LOAD(RIGHT_TYPE, 16, right + (position))
#endif

// A CPU's one item keeps a vector register for each sum, and a GPU's items a number.
#define SUM_OF_16(values) sum_of_8((values).lo + (values).hi)
#if LANES == 1
#define SUM_TYPE float16
#define TERMS(products) (products)
#define TOTAL(sum) SUM_OF_16(sum)
#else
#define SUM_TYPE float
#define TERMS(products) SUM_OF_16(products)
#define TOTAL(sum) (sum)
#endif

// Each row's last sum is that of its squares.
#define SQUARES TILE_COLUMNS
#define PARTIAL(row, column) ((local float*)scratch + ((row) * (TILE_COLUMNS + 1) + (column)) * ITEMS)

FUNCTION float over_lanes(local const float* partials) {
    float total = 0;
    for (int lane = 0; lane < LANES; ++lane) total += partials[ITEM / LANES * LANES + (ITEM + lane) % LANES];
    return total;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t tiles_down = CEIL_DIVIDE(ROWS, TILE_ROWS), first_row = tile % tiles_down * TILE_ROWS;
    const index_t first_column = (tile / tiles_down * (ITEMS / LANES) + ITEM / LANES) * TILE_COLUMNS;

    // Rows and columns beyond the edge repeat the last ones.
    SUM_TYPE sums[TILE_ROWS][TILE_COLUMNS + 1] = {0};
    for (index_t depth = ITEM % LANES * 16; depth < DEPTH; depth += LANES * 16) {
        float16 lefts[TILE_ROWS];
        UNROLL
        for (int i = 0; i < TILE_ROWS; ++i) {
            const index_t row = min(first_row + i, (index_t)ROWS - 1);
            lefts[i] = LOAD_LEFT(16, row, depth);
            if (NORMALIZES) sums[i][SQUARES] += TERMS(lefts[i] * lefts[i]);
            lefts[i] *= LOAD_FACTORS(16, row, depth);
        }
        UNROLL
        for (int j = 0; j < TILE_COLUMNS; ++j) {
            const float16 weights = LOAD_WEIGHTS(min(first_column + j, (index_t)COLUMNS - 1) * DEPTH + depth);
            UNROLL
            for (int i = 0; i < TILE_ROWS; ++i) sums[i][j] += TERMS(lefts[i] * weights);
        }
    }

    UNROLL
    for (int i = 0; i < TILE_ROWS; ++i) {
        UNROLL
        for (int j = 0; j <= TILE_COLUMNS; ++j) PARTIAL(i, j)[ITEM] = TOTAL(sums[i][j]);
    }
#if LANES > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    NO_UNROLL
    for (int first = ITEM % LANES * SUMS_PER_RESULT; first < TILE_ROWS * TILE_COLUMNS;
         first += LANES * SUMS_PER_RESULT) {
        const int i = first / TILE_COLUMNS, j = first % TILE_COLUMNS;
        if (first_row + i >= ROWS || first_column + j >= COLUMNS) continue;
        float totals[SUMS_PER_RESULT];
        UNROLL
        for (int k = 0; k < SUMS_PER_RESULT; ++k) totals[k] = over_lanes(PARTIAL(i, j + k));
        store_result(ARGUMENTS, 0, first_row + i, first_column + j,
                     FROM_LANES(SUMS_PER_RESULT, totals) * NORM_OF(over_lanes(PARTIAL(i, SQUARES))));
    }
}
