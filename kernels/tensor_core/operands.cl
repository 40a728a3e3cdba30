// The operands of the epilogue that takes a tile's sums, which IS_INNER if a norm follows it. They are
// fetched FETCH_AHEAD halves of a band before they are needed, so the first can load while the tile is
// computed. Follows corner.cl.

#if IS_INNER
#define OPERANDS_OF_SUMS ProductOperands
#define FETCH_FOR_SUMS(batch, row, column) fetch_product(ARGUMENTS, row, column)
#else
#define OPERANDS_OF_SUMS Operands
#define FETCH_FOR_SUMS(batch, row, column) fetch_operands(ARGUMENTS, batch, row, column)
#endif

typedef struct {
    OPERANDS_OF_SUMS blocks[HALVES][BLOCKS];
} TileOperands;

#define RESULT_ROW(corner, part) (FIRST_ROW(corner, part) + LANE / 4)

// Rows and columns beyond the edge repeat the last ones, and are not stored.
FUNCTION void fetch_half(PARAMETERS, Corner corner, int part, TileOperands* operands) {
    const index_t row = min(RESULT_ROW(corner, part), (index_t)ROWS - 1);
    UNROLL
    for (int block = 0; block < BLOCKS; ++block) {
        index_t column = corner.first_column + BLOCK_COLUMN(block);
        if (!COLUMNS_FIT) column = min(column, ((index_t)COLUMNS - 1) & ~7);
        operands->blocks[part][block] = FETCH_FOR_SUMS(corner.batch, row, column);
    }
}

FUNCTION void fetch_first_operands(PARAMETERS, Corner corner, TileOperands* operands) {
    UNROLL
    for (int part = 0; part < FETCH_AHEAD; ++part) fetch_half(ARGUMENTS, corner, part, operands);
}
