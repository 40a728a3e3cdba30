// The input, moved by PADS_BEGIN and surrounded by FILL.

FUNCTION VALUES produce(PARAMETERS, const index_t* at) {
    const index_t pads[] = PADS_BEGIN, sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES;
    index_t offset = INPUT_OFFSET;
    bool inside = true;
    UNROLL
    for (int axis = 0; axis < RANK; ++axis) {
        const index_t source = at[axis] - pads[axis];
        inside &= source >= 0 && source < sizes[axis];
        offset += source * strides[axis];
    }
    return inside ? READ_RUN(offset) : (VALUES)((SCALAR)FILL);
}
