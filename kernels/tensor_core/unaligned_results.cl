// Replaces operands.cl and results.cl where rows are not aligned, as with an odd number of columns. A lane
// would store its 8 neighbours one by one, and write to each sector 8 times. So a warp passes each 8 rows of
// 32 sums through local memory, and then stores a row at once. The right operand's rows are not shuffled for
// that. Where all rows SHARE_OPERANDS, such as a bias, those load while the tile is computed. Follows
// corner.cl.

// The 8 spare ones keep four rows in different banks.
#define PASSED_PITCH 40
#define TWO_SUMS PASTE(SUM_TYPE, 2)
#define RESULT_COLUMN(corner, block) (corner.first_column + WARP_COLUMN + (block) * 32 + LANE)

typedef struct {
    Operands blocks[BLOCKS];
} TileOperands;

// Rows and columns beyond the edge repeat the last ones, and are not stored.
FUNCTION Operands fetch_within(PARAMETERS, Corner corner, index_t row, int block) {
    return fetch_operands(ARGUMENTS, corner.batch, min(row, (index_t)ROWS - 1),
                          min(RESULT_COLUMN(corner, block), (index_t)COLUMNS - 1));
}

FUNCTION void fetch_first_operands(PARAMETERS, Corner corner, TileOperands* operands) {
    UNROLL
    for (int block = 0; block < BLOCKS * SHARE_OPERANDS; ++block)
        operands->blocks[block] = fetch_within(ARGUMENTS, corner, 0, block);
}

FUNCTION void store_unaligned_tile(PARAMETERS, Corner corner, SUM_TYPE sums[][BAND_SUMS],
                                   const TileOperands* shared, local uchar* room) {
    local SUM_TYPE* passed = (local SUM_TYPE*)room + WARP * 8 * PASSED_PITCH;
    local TWO_SUMS* own = (local TWO_SUMS*)(passed + LANE / 4 * PASSED_PITCH) + LANE % 4;
    UNROLL
    for (int step = 0; step < HALVES * BLOCKS; ++step) {
        const int part = step / BLOCKS, block = step % BLOCKS;
        const index_t first_row = FIRST_ROW(corner, part);
        const index_t column = RESULT_COLUMN(corner, block);
        Operands operands[8];
        UNROLL
        for (int i = 0; i < 8; ++i)
            operands[i] = SHARE_OPERANDS ? shared->blocks[block]
                                         : fetch_within(ARGUMENTS, corner, first_row + i, block);
        const BLOCK_SUMS results = block_results(sums[part / 2], part % 2, block);
        own[0] = results.s01;
        own[4] = results.s23;
        own[8] = results.s45;
        own[12] = results.s67;
        await_warp();
        UNROLL
        for (int i = 0; i < 8; ++i)
            if (IS_RESULT(first_row + i, column))
                finish_result(ARGUMENTS, corner.batch, first_row + i, column, passed[i * PASSED_PITCH + LANE],
                              operands[i]);
        await_warp();
    }
}
