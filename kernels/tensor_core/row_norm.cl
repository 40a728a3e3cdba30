// Finishes a layer norm of a contraction's left operand, of f16 or bf16. The weights are centred, so the sums
// lack only a factor for each row, 1 / sqrt(variance + EPSILON). Its moments are taken from the K tiles as
// they pass. One pass loses about 1e-6 of the mean's square, far less than rounding the row has.
// Follows tile.cl, and warp_halves.cl if it MULTIPLIES_ROWS on tensor cores.

// For each half band, the sum of its row's squares and that of its elements.
typedef struct {
    float halves[BANDS * 2][4];
} RowSums;

#if MULTIPLIES_ROWS
// Eight rows, with ones below them, meet their own transpose. That leaves their squares on the diagonal, and
// their sums below.
FUNCTION void add_rows(RowSums* rows, local const uchar* left, int slices) {
    const uint ones = pair_of(1, 1);
    UNROLL
    for (int i = 0; i < slices * BANDS; ++i) {
        uint runs[4];
        LOAD_MATRICES(runs, left + SWIZZLED(BAND_ROW(i % BANDS) + LANE % 16, i / BANDS * 2 + LANE / 16));
        UNROLL
        for (int lower = 0; lower < 2; ++lower)
            multiply_halves(rows->halves[i % BANDS * 2 + lower],
                            (uint4)(runs[lower], ones, runs[lower + 2], ones), runs[lower], runs[lower + 2]);
    }
}

// Of the four lanes that share a row, one has its place on the diagonal.
FUNCTION float from_diagonal(const float* pair) {
    float value = LANE / 4 % 2 ? pair[1] : pair[0];
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(LANE / 4 * 4 + LANE / 8));
    return value;
}
#else
FUNCTION void add_rows(RowSums* rows, local const uchar* left, int slices) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const int row = BAND_ROW(part / 2) + part % 2 * 8 + LANE / 4;
        NO_UNROLL
        for (int chunk = 0; chunk < 2 * slices; ++chunk) {
            const float8 run = WIDEN(LEFT_TYPE, 8, *(local const uint4*)(left + SWIZZLED(row, chunk)));
            rows->halves[part][0] += dot(run.lo, run.lo) + dot(run.hi, run.hi);
            rows->halves[part][2] += dot(run.lo + run.hi, (float4)1);
        }
    }
}

FUNCTION float from_diagonal(const float* pair) { return pair[0]; }
#endif

FUNCTION void scale_rows(PARAMETERS, const RowSums* rows, float sums[][BAND_SUMS]) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const float mean = from_diagonal(rows->halves[part] + 2) / DEPTH;
        const float variance = from_diagonal(rows->halves[part]) / DEPTH - mean * mean;
        const float factor = rsqrt((variance < 0 ? 0 : variance) + EPSILON);
        UNROLL
        for (int i = 0; i < BAND_SUMS / 2; ++i) sums[part / 2][i / 2 * 4 + part % 2 * 2 + i % 2] *= factor;
    }
}
