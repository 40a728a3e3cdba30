// The VALUE of each input element, once its bits are taken for another type by REINTERPRET.

FUNCTION SCALAR produce(PARAMETERS, const index_t* at) {
    const index_t strides[] = INPUT_STRIDES;
    index_t offset = INPUT_OFFSET;
    UNROLL
    for (int axis = 0; axis < RANK; ++axis) offset += at[axis] * strides[axis];
    return VALUE(REINTERPRET(offset));
}
