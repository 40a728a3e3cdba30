// The maximum over each bin of a box. SCALE turns a box into pixels, and its corners are rounded to whole
// ones, both of which belong to it. Bins are rounded outward, so neighbours may overlap.

FUNCTION VALUES produce(PARAMETERS, const index_t* at) {
    const index_t sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES, bins[] = OUTPUT_SIZES;
    const index_t box_strides[] = BOXES_STRIDES, place_strides[] = PLACES_STRIDES;
    const long image = READ_PLACES(PLACES_OFFSET + at[0] * place_strides[0]);
    if (image < 0 || image >= sizes[0]) return 0;

    // Each pair is y, x.
    index_t begin[2], end[2];
    UNROLL
    for (int axis = 0; axis < 2; ++axis) {
        const index_t box = BOXES_OFFSET + at[0] * box_strides[0] + (1 - axis) * box_strides[1];
        const float first = round(READ_BOXES(box) * SCALE),
                    last = round(READ_BOXES(box + 2 * box_strides[1]) * SCALE);
        const float span = fmax(last - first + 1, 1.0f), count = bins[axis + 2], size = sizes[axis + 2];
        // The last bit of this quotient decides on whole pixels.
        const float bin = CORRECTED_DIVIDE(span, count);
        begin[axis] = fmin(fmax(first + floor(at[axis + 2] * bin), 0.0f), size);
        end[axis] = fmin(fmax(first + ceil((at[axis + 2] + 1) * bin), 0.0f), size);
    }
    if (begin[0] >= end[0] || begin[1] >= end[1]) return 0;

    const index_t plane = INPUT_OFFSET + (index_t)image * strides[0] + at[1] * strides[1];
    VALUES result = -INFINITY;
    for (index_t row = begin[0]; row < end[0]; ++row)
        for (index_t column = begin[1]; column < end[1]; ++column)
            result = fmax(result, READ_RUN(plane + row * strides[2] + column * strides[3]));
    return result;
}
