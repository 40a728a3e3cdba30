// Hands the sums of a contraction's tile to the epilogue, half a band at a time. Follows operands.cl.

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
