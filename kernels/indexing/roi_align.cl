// Pools each bin of a box from SAMPLES x SAMPLES bilinear samples, or one for each pixel if SAMPLES is 0.
// SCALE and HALF_PIXEL turn a box into pixels. The MAXIMUM is taken over weighted corners, as ONNX defines
// it.

#define POOL(a, b) (MAXIMUM ? fmax(a, b) : (a) + (b))
// Bounds the work that a wild box can ask for.
#define MOST_SAMPLES 1024.0f

FUNCTION VALUES sample_plane(PARAMETERS, index_t plane, float y, float x) {
    const index_t sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES;
    if (!(y >= -1 && y <= sizes[2] && x >= -1 && x <= sizes[3])) return 0;
    y = clamp(y, 0.0f, sizes[2] - 1.0f);
    x = clamp(x, 0.0f, sizes[3] - 1.0f);
    const index_t top = y, left = x;
    const index_t upper = plane + top * strides[2], lower = upper + (top + 1 < sizes[2]) * strides[2];
    const index_t near = left * strides[3], far = near + (left + 1 < sizes[3]) * strides[3];
    const float down = y - top, across = x - left;
    return POOL((1 - down) * POOL((1 - across) * READ_RUN(upper + near), across * READ_RUN(upper + far)),
                down * POOL((1 - across) * READ_RUN(lower + near), across * READ_RUN(lower + far)));
}

FUNCTION VALUES produce(PARAMETERS, const index_t* at) {
    const index_t sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES, bins[] = OUTPUT_SIZES;
    const index_t box_strides[] = BOXES_STRIDES, place_strides[] = PLACES_STRIDES;
    const long image = READ_PLACES(PLACES_OFFSET + at[0] * place_strides[0]);
    if (image < 0 || image >= sizes[0] || sizes[2] == 0 || sizes[3] == 0) return 0;

    // Each pair is y, x.
    float first[2], spacing[2];
    int counts[2];
    UNROLL
    for (int axis = 0; axis < 2; ++axis) {
        const index_t box = BOXES_OFFSET + at[0] * box_strides[0] + (1 - axis) * box_strides[1];
        const float start = READ_BOXES(box) * SCALE,
                    length = READ_BOXES(box + 2 * box_strides[1]) * SCALE - start;
        const float span = HALF_PIXEL ? length : fmax(length, 1.0f), count = bins[axis + 2];
        // The last bit of this quotient decides on the number of samples.
        const float bin = CORRECTED_DIVIDE(span, count);
        counts[axis] = SAMPLES > 0 ? SAMPLES : fmin(fmax(ceil(bin), 0.0f), MOST_SAMPLES);
        spacing[axis] = bin / counts[axis];
        first[axis] = start - 0.5f * HALF_PIXEL + at[axis + 2] * bin + spacing[axis] / 2;
    }
    if (counts[0] == 0 || counts[1] == 0) return 0;

    const index_t plane = INPUT_OFFSET + (index_t)image * strides[0] + at[1] * strides[1];
    VALUES result = MAXIMUM ? -INFINITY : 0;
    for (int row = 0; row < counts[0]; ++row)
        for (int column = 0; column < counts[1]; ++column)
            result = POOL(result, sample_plane(ARGUMENTS, plane, first[0] + row * spacing[0],
                                               first[1] + column * spacing[1]));
    return MAXIMUM ? result : result / (float)(counts[0] * counts[1]);
}
