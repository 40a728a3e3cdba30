// Where a contraction's tile lies. ROWS_FIT and COLUMNS_FIT say that none reaches over that edge. Follows
// tile.cl.

#define HALVES (BANDS * 2)
#define FIRST_ROW(corner, part) (corner.first_row + BAND_ROW(part / 2) + part % 2 * 8)
#define IS_RESULT(row, column) ((ROWS_FIT || row < ROWS) && (COLUMNS_FIT || column < COLUMNS))

typedef struct {
    index_t batch, first_row, first_column;
} Corner;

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
