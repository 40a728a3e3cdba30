// Many rows would crowd the weights out of local memory. So each lane loads its own vectors into registers, a
// step ahead. The rows are halves without a prologue, and a tile has one pass. Follows rows.cl.

#define SLAB_STEPS STEPS
#define ROWS_VECTORS 0
#define STEP_LOOP NO_UNROLL

typedef struct {
    uint4 vectors[2 * CHUNK_VECTORS];
} Rows;

#define StepRows Rows

FUNCTION Rows load_step(PARAMETERS, int step) {
    Rows rows;
    UNROLL
    for (int i = 0; i < 2 * CHUNK_VECTORS; ++i) {
        const int chunk = step * 32 + WARP * 8 + i / CHUNK_VECTORS * 4 + LANE % 4;
        const int depth = (chunk * CHUNK_VECTORS + i % CHUNK_VECTORS) * 8;
        rows.vectors[i] = depth < DEPTH ? STORED(HALF, 8, left + LEFT_AT(LANE_ROW, depth)) : (uint4)0;
    }
    return rows;
}

FUNCTION Rows open_rows(PARAMETERS, local float* spare, local uchar* scratch) {
    return load_step(ARGUMENTS, 0);
}

FUNCTION void begin_slab(PARAMETERS, const Rows* rows, uint pass, int first_step, local uchar* scratch) {}

FUNCTION StepRows take_step(PARAMETERS, Rows* rows, int step, local uchar* scratch) {
    StepRows own;
    UNROLL
    for (int i = 0; i < 2 * CHUNK_VECTORS; ++i) own.vectors[i] = in_order(rows->vectors[i]);
    *rows = load_step(ARGUMENTS, step + 1);
    return own;
}

FUNCTION uint4 left_vector(const StepRows* own, int number) { return own->vectors[number]; }
