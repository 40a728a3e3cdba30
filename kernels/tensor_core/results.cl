// Hands the sums of a contraction's tile to the epilogue, half a band at a time. The epilogue's operands
// are fetched FETCH_AHEAD halves before they are needed, so the first can load while the tile is computed.
// Follows corner.cl.

typedef struct {
    Operands blocks[HALVES][BLOCKS];
} TileOperands;

#define RESULT_ROW(corner, part) (FIRST_ROW(corner, part) + LANE / 4)

// Rows and columns beyond the edge repeat the last ones, and are not stored.
FUNCTION void fetch_half(PARAMETERS, Corner corner, int part, TileOperands* operands) {
    const index_t row = min(RESULT_ROW(corner, part), (index_t)ROWS - 1);
    UNROLL
    for (int block = 0; block < BLOCKS; ++block) {
        index_t column = corner.first_column + BLOCK_COLUMN(block);
        if (!COLUMNS_FIT) column = min(column, ((index_t)COLUMNS - 1) & ~7);
        operands->blocks[part][block] = fetch_operands(ARGUMENTS, corner.batch, row, column);
    }
}

FUNCTION void fetch_first_operands(PARAMETERS, Corner corner, TileOperands* operands) {
    UNROLL
    for (int part = 0; part < FETCH_AHEAD; ++part) fetch_half(ARGUMENTS, corner, part, operands);
}

FUNCTION void store_tile(PARAMETERS, Corner corner, SUM_TYPE sums[][BAND_SUMS], TileOperands* operands) {
    UNROLL
    for (int part = 0; part < HALVES; ++part) {
        if (part + FETCH_AHEAD < HALVES) fetch_half(ARGUMENTS, corner, part + FETCH_AHEAD, operands);
        const index_t row = RESULT_ROW(corner, part);
        UNROLL
        for (int block = 0; block < BLOCKS; ++block) {
            const index_t column = corner.first_column + BLOCK_COLUMN(block);
            if (IS_RESULT(row, column))
                finish_result(ARGUMENTS, corner.batch, row, column,
                              block_results(sums[part / 2], part % 2, block), operands->blocks[part][block]);
        }
    }
}
