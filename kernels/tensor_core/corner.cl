// Where a contraction's tile lies. ROWS_FIT and COLUMNS_FIT say that none reaches over that edge. Its sums go
// to results.cl or, if the kernel STORES_UNALIGNED, to unaligned_results.cl. Follows tile.cl.

#define HALVES (BANDS * 2)
#define FIRST_ROW(corner, part) (corner.first_row + BAND_ROW(part / 2) + part % 2 * 8)
#define IS_RESULT(row, column) ((ROWS_FIT || row < ROWS) && (COLUMNS_FIT || column < COLUMNS))

typedef struct {
    index_t batch, first_row, first_column;
} Corner;

// Tiles go along the rows first, so that groups that run together share the left operand. A right operand
// that is too large for the L2 cache is taken in PANELS, down and up in turn. The last may be narrower.
FUNCTION Corner corner_of(PARAMETERS, uindex_t tile) {
    const uindex_t across = TILES_ACROSS(TILE_COLUMNS), down = TILES_DOWN(TILE_ROWS);
    const index_t batch = BATCHES == 1 ? 0 : tile / across / down;
    const uindex_t full = CEIL_DIVIDE(across, PANELS);
    const uindex_t panel = PANELS == 1 ? 0 : (tile / down - batch * across) / full;
    const uindex_t width = PANELS == 1 ? across : min(full, across - panel * full);
    const uindex_t rest = tile - (batch * across + panel * full) * down;
    const uindex_t line = rest / width;
    const Corner corner = {batch, (panel % 2 ? down - 1 - line : line) * TILE_ROWS,
                           (panel * full + rest % width) * TILE_COLUMNS};
    return corner;
}
