// Hands the sums of a contraction's tile to the epilogue, half a band at a time. The epilogue's operands
// are fetched FETCH_AHEAD halves before they are needed, so the first can load while the tile is computed.
// ROWS_FIT and COLUMNS_FIT say that no tile reaches over that edge. Follows tile.cl.

#define HALVES (BANDS * 2)

typedef struct {
    index_t batch, first_row, first_column;
} Corner;

typedef struct {
    Operands blocks[HALVES][BLOCKS];
} TileOperands;

// Tiles go along the rows first, so that groups that run together share the left operand. A right operand
// that is too large for the L2 cache is taken in PANELS of equally many tiles, down and up in turn.
FUNCTION Corner corner_of(PARAMETERS, uindex_t tile) {
    const uindex_t across = TILES_ACROSS(TILE_COLUMNS) / PANELS, down = TILES_DOWN(TILE_ROWS);
    const index_t batch = BATCHES == 1 ? 0 : tile / across / down / PANELS;
    const uindex_t panel = PANELS == 1 ? 0 : tile / across / down - batch * PANELS;
    const uindex_t line = tile / across - (batch * PANELS + panel) * down;
    const Corner corner = {batch, (panel % 2 ? down - 1 - line : line) * TILE_ROWS,
                           (panel * across + tile % across) * TILE_COLUMNS};
    return corner;
}

#define RESULT_ROW(corner, part) (corner.first_row + BAND_ROW(part / 2) + part % 2 * 8 + LANE / 4)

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
            if ((ROWS_FIT || row < ROWS) && (COLUMNS_FIT || column < COLUMNS))
                finish_result(ARGUMENTS, corner.batch, row, column,
                              block_results(sums[part / 2], part % 2, block), operands->blocks[part][block]);
        }
    }
}
