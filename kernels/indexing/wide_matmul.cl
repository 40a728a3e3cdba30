// A product of matrices, summed as SCALAR. Both inputs have been broadcast to the output's leading axes.

FUNCTION SCALAR produce(PARAMETERS, const index_t* at) {
    const index_t sizes[] = LEFT_SIZES, left_strides[] = LEFT_STRIDES, right_strides[] = RIGHT_STRIDES;
    index_t row = LEFT_OFFSET + at[RANK - 2] * left_strides[RANK - 2];
    index_t column = RIGHT_OFFSET + at[RANK - 1] * right_strides[RANK - 1];
    UNROLL
    for (int axis = 0; axis < RANK - 2; ++axis) {
        row += at[axis] * left_strides[axis];
        column += at[axis] * right_strides[axis];
    }
    SCALAR sum = 0;
    for (index_t depth = 0; depth < sizes[RANK - 1]; ++depth)
        sum += (SCALAR)READ_LEFT(row + depth * left_strides[RANK - 1]) *
               (SCALAR)READ_RIGHT(column + depth * right_strides[RANK - 2]);
    return sum;
}
