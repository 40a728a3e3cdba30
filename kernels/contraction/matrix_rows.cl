// The left operand of a contraction, where it is a matrix in memory. Follows contraction.cl.

typedef struct {
    index_t offset;
} Row;

FUNCTION Row locate_row(PARAMETERS, index_t batch, index_t row) {
    const Row located = {LEFT_AT(batch, row, 0)};
    return located;
}

FUNCTION bool locate_left(PARAMETERS, Row row, index_t depth, global const LEFT_TYPE** address) {
    *address = left + (row.offset + depth * LEFT_DEPTH_STRIDE);
    return true;
}
