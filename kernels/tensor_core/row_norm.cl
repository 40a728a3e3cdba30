// Finishes a layer norm of a contraction's left operand, of f16 or bf16. The weights are centred, so the sums
// lack only a factor for each row, 1 / sqrt(variance + EPSILON). Its moments are taken from the K tiles as
// they pass. One pass loses about 1e-6 of the mean's square, far less than rounding the row has.
// Follows tile.cl, and warp_halves.cl if it MULTIPLIES_ROWS on tensor cores.

// As multiplications of a band leave them: the products of its upper rows with each other and those of its
// lower rows, whose diagonals are the squares, and the rows' totals.
typedef struct {
    float products[BANDS][2][4], totals[BANDS][4];
} RowSums;

#if MULTIPLIES_ROWS
// A lane's fragments of each slice of each band.
typedef struct {
    uint parts[SLICES * BANDS][4];
} RowTile;

FUNCTION RowTile load_rows(local const uchar* left) {
    RowTile tile;
    UNROLL
    for (int i = 0; i < SLICES * BANDS; ++i)
        LOAD_MATRICES(tile.parts[i],
                      left + SWIZZLED(BAND_ROW(i % BANDS) + LANE % 16, i / BANDS * 2 + LANE / 16));
    return tile;
}

FUNCTION void add_rows(RowSums* rows, const RowTile* tile) {
    UNROLL
    for (int i = 0; i < SLICES * BANDS; ++i) {
        const uint4 left =
            (uint4)(tile->parts[i][0], tile->parts[i][1], tile->parts[i][2], tile->parts[i][3]);
        multiply_halves(rows->products[i % BANDS][0], left, left.x, left.z);
        multiply_halves(rows->products[i % BANDS][1], left, left.y, left.w);
        multiply_halves(rows->totals[i % BANDS], left, pair_of(1, 1), pair_of(1, 1));
    }
}

// Of the four lanes that share a row, one has its place on the diagonal.
FUNCTION float from_diagonal(const float* pair) {
    float value = LANE / 4 % 2 ? pair[1] : pair[0];
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(LANE / 4 * 4 + LANE / 8));
    return value;
}
#else
// Each lane sums its two rows whole, into the first of each pair.
typedef struct {
    local const uchar* left;
} RowTile;

FUNCTION RowTile load_rows(local const uchar* left) {
    const RowTile tile = {left};
    return tile;
}

FUNCTION void add_rows(RowSums* rows, const RowTile* tile) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const int band = part / 2, lower = part % 2, row = BAND_ROW(band) + lower * 8 + LANE / 4;
        NO_UNROLL
        for (int chunk = 0; chunk < 2 * SLICES; ++chunk) {
            const float8 run = WIDEN(LEFT_TYPE, 8, *(local const uint4*)(tile->left + SWIZZLED(row, chunk)));
            rows->products[band][lower][lower * 2] += dot(run.lo, run.lo) + dot(run.hi, run.hi);
            rows->totals[band][lower * 2] += dot(run.lo + run.hi, (float4)1);
        }
    }
}

FUNCTION float from_diagonal(const float* pair) { return pair[0]; }
#endif

FUNCTION void scale_rows(PARAMETERS, const RowSums* rows, float sums[][BAND_SUMS]) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const int band = part / 2, lower = part % 2;
        const float share = 1.0f / DEPTH, mean = rows->totals[band][lower * 2] * share;
        const float variance = from_diagonal(rows->products[band][lower] + lower * 2) * share - mean * mean;
        const float factor = rsqrt((variance < 0 ? 0 : variance) + EPSILON);
        UNROLL
        for (int i = 0; i < BAND_SUMS / 2; ++i) sums[band][i / 2 * 4 + lower * 2 + i % 2] *= factor;
    }
}
