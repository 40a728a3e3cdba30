// The left operand of a contraction, where it is a matrix in memory.
//
// A contraction computes, for each of BATCHES, ROWS x COLUMNS sums over DEPTH of left(row, depth) *
// right[RIGHT_AT(batch, column, depth)]. Every tier finds the left operand through the two functions
// here, or through those of image_rows.cl: once for a row, and then for each depth.

typedef struct {
    index_t offset;
} Row;

FUNCTION Row locate_row(PARAMETERS, index_t batch, index_t row) {
    const Row located = {LEFT_AT(batch, row, 0)};
    return located;
}

// Sets `address`, and says whether it may be read. If not, the element is zero.
FUNCTION bool locate_left(PARAMETERS, Row row, index_t depth, global const LEFT_TYPE** address) {
    *address = left + (row.offset + depth * LEFT_DEPTH_STRIDE);
    return true;
}
