// Reads an image at the places that a grid names, from TAPS pixels along each spatial axis: 1 for the
// nearest, 2 for linear and 4 for cubic interpolation. Outside lie zeros if ZEROS, else a mirror image if
// REFLECT, else the edge. ALIGN_CORNERS puts the image's ends at the centres of pixels.

#define AXES (RANK - 2)

// Brings a position into an axis, unless zeros lie outside. NaN and infinity become finite.
FUNCTION float fold_position(float position, index_t size) {
    const float low = ALIGN_CORNERS ? 0.0f : -0.5f, span = size - 1 - 2 * low;
    if (ZEROS) return position;
    if (REFLECT && span > 0) position = low + span - fabs(fmod(fabs(position - low), 2 * span) - span);
    return fmin(fmax(position, 0.0f), size - 1.0f);
}

FUNCTION float tap_weight(float distance) {
    if (TAPS < 4) return TAPS == 1 ? 1 : 1 - distance;
    return distance <= 1 ? (1.25f * distance - 2.25f) * distance * distance + 1
                         : -0.75f * (((distance - 5) * distance + 8) * distance - 4);
}

FUNCTION VALUES produce(PARAMETERS, const index_t* at) {
    const index_t sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES, grid_strides[] = GRID_STRIDES;
    index_t place = GRID_OFFSET + at[0] * grid_strides[0];
    UNROLL
    for (int axis = 0; axis < AXES; ++axis) place += at[axis + 2] * grid_strides[axis + 1];

    float positions[AXES];
    int corners = 1;
    UNROLL
    for (int axis = 0; axis < AXES; ++axis) {
        const float unit = READ_GRID(place + (AXES - 1 - axis) * grid_strides[RANK - 1]) + 1;
        const index_t size = sizes[axis + 2];
        const float position = ALIGN_CORNERS ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
        // A cubic filter folds each of its taps instead.
        positions[axis] = TAPS == 4 ? position : fold_position(position, size);
        corners *= TAPS;
    }

    VALUES sum = 0;
    for (int corner = 0; corner < corners; ++corner) {
        index_t offset = INPUT_OFFSET + at[0] * strides[0] + at[1] * strides[1];
        float weight = 1;
        bool inside = true;
        int rest = corner;
        UNROLL
        for (int axis = 0; axis < AXES; ++axis, rest /= TAPS) {
            const float tap =
                TAPS == 1 ? rint(positions[axis]) : floor(positions[axis]) + (rest % TAPS - (TAPS == 4));
            const float pixel = TAPS == 4 ? fold_position(tap, sizes[axis + 2]) : tap;
            weight *= tap_weight(fabs(tap - positions[axis]));
            inside &= pixel >= 0 && pixel < sizes[axis + 2];
            offset += inside ? (index_t)pixel * strides[axis + 2] : 0;
        }
        if (inside) sum += weight * READ_RUN(offset);
    }
    return sum;
}
