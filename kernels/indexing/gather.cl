// Looks the input's AXIS up in `indices`, whose INDEX_RANK axes stand in its place in the output.

FUNCTION VALUES produce(PARAMETERS, const index_t* at) {
    const index_t sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES, index_strides[] = INDICES_STRIDES;
    index_t offset = INPUT_OFFSET, index_offset = INDICES_OFFSET;
    UNROLL
    for (int axis = 0; axis < RANK; ++axis) {
        if (axis < AXIS)
            offset += at[axis] * strides[axis];
        else if (axis < AXIS + INDEX_RANK)
            index_offset += at[axis] * index_strides[axis - AXIS];
        else
            offset += at[axis] * strides[axis - INDEX_RANK + 1];
    }
    const INDICES_TYPE given = indices[index_offset];
    const long index = given < 0 ? (long)given + sizes[AXIS] : (long)given;
    return index >= 0 && index < sizes[AXIS] ? READ_RUN(offset + (index_t)index * strides[AXIS]) : (VALUES)0;
}
