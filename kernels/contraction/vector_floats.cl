// Multiplies for vector.cl in f32. If it IS_INTEGER, a run is so short that its sums are exact, and those are
// added up as integers. Follows contraction.cl.

typedef struct {
    FLOATS(WIDTH) floats[TILE_ROWS][VECTORS];
#if IS_INTEGER
    VECTOR(i32, WIDTH) totals[TILE_ROWS][VECTORS];
#endif
} Sums;

#if IS_INTEGER
#define RESULT(sums, i, j) (sums).totals[i][j]
#else
#define RESULT(sums, i, j) (sums).floats[i][j]
#endif

FUNCTION void multiply_run(global const LEFT_TYPE** lefts, global const RIGHT_TYPE* rights, index_t steps,
                           bool has_padding, Sums* sums) {
    for (index_t step = 0; step < steps; ++step, rights += VECTORS * WIDTH) {
        FLOATS(WIDTH) values[VECTORS];
        UNROLL
        for (int j = 0; j < VECTORS; ++j) values[j] = LOAD(RIGHT_TYPE, WIDTH, rights + j * WIDTH);
        UNROLL
        for (int i = 0; i < TILE_ROWS; ++i) {
            if (has_padding && lefts[i] == 0) continue;
            const float factor = LOAD(LEFT_TYPE, 1, lefts[i] + step);
            UNROLL
            for (int j = 0; j < VECTORS; ++j) sums->floats[i][j] += factor * values[j];
        }
    }
#if IS_INTEGER
    UNROLL
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i) {
        sums->totals[i / VECTORS][i % VECTORS] += TO_INTEGERS(WIDTH, sums->floats[i / VECTORS][i % VECTORS]);
        sums->floats[i / VECTORS][i % VECTORS] = 0;
    }
#endif
}
