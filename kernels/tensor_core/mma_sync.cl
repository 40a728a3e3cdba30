// The multiplication of tensor_core/contraction.cl with mma.sync, in the instruction's MMA_FORM. Operands are
// as that takes them, or they are f32: rounded if it IS_TF32, or if it IS_SPLIT split into parts of either
// type. Follows tile.cl, copy_ptx.cl and split.cl.

// sums[16 x 8] += left[16 x 32 bytes] * right[32 bytes x 8]
FUNCTION void multiply_fragments(SUM_TYPE* sums, const uint* left, const uint* right) {
#if USE_PTX
    asm("mma.sync.aligned." MMA_FORM " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : SUM_CONSTRAINT(sums[0]), SUM_CONSTRAINT(sums[1]), SUM_CONSTRAINT(sums[2]), SUM_CONSTRAINT(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
#elif IS_INTEGER
    // Turing's instructions take half of the depth, and for bytes half of the rows.
    UNROLL
    for (int i = 0; i < 4; ++i)
        asm("mma.sync.aligned." MMA_FORM " {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])
            : "r"(left[i]), "r"(right[i / 2]));
#else
    UNROLL
    for (int i = 0; i < 2; ++i)
        asm("mma.sync.aligned." MMA_FORM " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(left[2 * i]), "r"(left[2 * i + 1]), "r"(right[i]));
#endif
}

// Two slices of f32 fill one of bf16. They mix their depths, in the same way for both operands.
#define JOINED_SLICES (IS_SPLIT && !IS_TF32 ? 2 : 1)

typedef struct {
    uint high[4], low[4];
} Fragments;

// Each lane names a row, and one of a slice's two chunks.
FUNCTION Fragments load_fragments(local const uchar* operand, int row, int chunk) {
    Fragments loaded;
    uint* const first = loaded.high;
    uint* const second = loaded.low;
    LOAD_MATRICES(first, operand + SWIZZLED(row, chunk));
    if (JOINED_SLICES == 2) LOAD_MATRICES(second, operand + SWIZZLED(row, chunk + 2));
    UNROLL
    for (int i = 0; i < 4; ++i) {
#if IS_SPLIT
        const uint2 parts =
            IS_TF32 ? split_to_tf32(first[i]) : split_to_bf16x2(as_float2((uint2)(first[i], second[i])));
        loaded.high[i] = parts.x;
        loaded.low[i] = parts.y;
#elif IS_TF32
        loaded.high[i] = round_to_tf32(first[i]);
#endif
    }
    return loaded;
}

// For 16 columns.
FUNCTION void multiply_pair(SUM_TYPE* sums, const uint* left, const uint* right) {
    multiply_fragments(sums, left, right);
    multiply_fragments(sums + 4, left, right + 2);
}

// Adds the product of the operands' first 32 * `slices` bytes to the sums.
FUNCTION void multiply(SUM_TYPE sums[][BAND_SUMS], local const uchar* left, local const uchar* right,
                       int slices) {
    UNROLL
    for (int slice = 0; slice < slices; slice += JOINED_SLICES) {
        Fragments lefts[BANDS];
        UNROLL
        for (int band = 0; band < BANDS; ++band)
            lefts[band] = load_fragments(left, BAND_ROW(band) + LANE % 16, slice * 2 + LANE / 16);
        UNROLL
        for (int pair = 0; pair < WARP_COLUMNS / 16; ++pair) {
            const int row = WARP_COLUMN + pair * 16 + LANE % 8 + LANE / 16 * 8;
            const Fragments rights = load_fragments(right, row, slice * 2 + LANE / 8 % 2);
            UNROLL
            for (int band = 0; band < BANDS; ++band) {
#if IS_SPLIT
                multiply_pair(sums[band] + pair * 8, lefts[band].low, rights.high);
                multiply_pair(sums[band] + pair * 8, lefts[band].high, rights.low);
#endif
                multiply_pair(sums[band] + pair * 8, lefts[band].high, rights.high);
            }
        }
    }
}

// These instructions are synchronous, and read local memory as any load does.
#define PUBLISH_COPIES()
#define AWAIT_MULTIPLIES(pending)
#define COLLECT_SUMS(sums)
