// Resizes the input. Along each axis, output coordinate x falls at (x * SLOPES + SHIFTS) / DIVISORS in the
// input; integers keep the rounding exact on every device. Without LINEAR that position is rounded down,
// the host having put the rounding mode into SHIFTS. RESIZED has a bit for each axis that changes.

FUNCTION VALUES produce(PARAMETERS, const index_t* at) {
    const index_t sizes[] = INPUT_SIZES, strides[] = INPUT_STRIDES;
    const long slopes[] = SLOPES, shifts[] = SHIFTS, divisors[] = DIVISORS;
    index_t offset = INPUT_OFFSET;
    float fractions[RANK + 1];
    UNROLL
    for (int axis = 0; axis < RANK; ++axis) {
        const long position =
            clamp(at[axis] * slopes[axis] + shifts[axis], 0L, (sizes[axis] - 1) * divisors[axis]);
        offset += (index_t)(position / divisors[axis]) * strides[axis];
        fractions[axis] = (float)(position % divisors[axis]) / divisors[axis];
    }
    if (!LINEAR) return READ_RUN(offset);

    VALUES sum = 0;
    UNROLL
    for (int corner = 0; corner < 1 << RANK; ++corner) {
        if (corner & ~RESIZED) continue;
        float weight = 1;
        index_t neighbour = offset;
        UNROLL
        for (int axis = 0; axis < RANK; ++axis) {
            const bool upper = corner >> axis & 1;
            weight *= upper ? fractions[axis] : 1 - fractions[axis];
            neighbour += upper ? strides[axis] : 0;
        }
        if (weight > 0) sum += weight * READ_RUN(neighbour);  // Beyond the edge the weight is 0.
    }
    return sum;
}
