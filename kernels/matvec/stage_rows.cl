// Brings the rows into local memory as halves, in slabs of SLAB_STEPS steps, and applies their prologue on
// the way. ROW_ITEMS items share a row. It ONLY_COPIES rows that are halves already, and have none. Follows
// rows.cl.

#define SLAB_VECTORS (SLAB_STEPS * STEP_DEPTH / 8)
// Half a line of banks lies between two rows.
#define SLAB_PITCH (SLAB_VECTORS + 4)
#define SLAB ((local uint4*)scratch)
#define ROWS_VECTORS (ROWS * SLAB_PITCH)
#define STEP_LOOP _Pragma("unroll 2")

#define OWN_ROW min(ITEM / ROW_ITEMS, ROWS - 1)
// An item starts the loads of a batch together. The last batch may reach beyond the count.
#define TURNS(count) CEIL_DIVIDE(count, ROW_ITEMS)
#define BATCH(count) CEIL_DIVIDE(TURNS(count), CEIL_DIVIDE(TURNS(count), ONLY_COPIES ? 16 : 8))
#define FOR_BATCHES(first, count)                                                                            \
    NO_UNROLL                                                                                                \
    for (int turn = 0, first = ITEM % ROW_ITEMS; turn < TURNS(count);                                        \
         turn += BATCH(count), first += BATCH(count) * ROW_ITEMS)
#define IS_WITHIN(vector, count) ((count) % (BATCH(count) * ROW_ITEMS) == 0 || (vector) < (count))

// What the item's row is multiplied by. Doing that before the rounding keeps the halves in range.
FUNCTION float measure_row(PARAMETERS, local float* partials) {
    float8 squares = 0;
    FOR_BATCHES(first, DEPTH / 8) {
        UNROLL
        for (int i = 0; i < BATCH(DEPTH / 8); ++i) {
            const int vector = first + i * ROW_ITEMS, depth = IS_WITHIN(vector, DEPTH / 8) ? vector * 8 : 0;
            const float8 values = LOAD_LEFT(8, OWN_ROW, depth) * (IS_WITHIN(vector, DEPTH / 8) ? 1.0f : 0.0f);
            squares += values * values;
        }
    }
#if HAS_FACTORS
    UNROLL
    for (int first = 0; first < DEPTH; first += ITEMS * 16)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(
            factors + FACTORS_AT(OWN_ROW, min(first + ITEM * 16, DEPTH - 1))));
#endif
    float sum = sum_of_8(squares);
    UNROLL
    for (int distance = 8; distance > 0; distance /= 2) sum += from_lane_at(sum, distance);
    if (ITEM % 16 == 0) partials[ITEM / 16] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    UNROLL
    for (int i = 0; i < ROW_ITEMS / 16; ++i) sum += partials[ITEM / ROW_ITEMS * (ROW_ITEMS / 16) + i];
    return NORM_OF(sum);
}

FUNCTION uint4 load_halves(PARAMETERS, int depth, float norm) {
#if ONLY_COPIES
    return STORED(HALF, 8, left + LEFT_AT(OWN_ROW, depth));
#else
    return NARROW(HALF, 8, LOAD_LEFT(8, OWN_ROW, depth) * norm * LOAD_FACTORS(8, OWN_ROW, depth));
#endif
}

// The vectors that four neighbouring lanes read at once lie side by side.
FUNCTION void stage_rows(PARAMETERS, int first_depth, float norm, local uchar* scratch) {
    FOR_BATCHES(first, SLAB_VECTORS) {
        uint4 halves[BATCH(SLAB_VECTORS)];
        UNROLL
        for (int i = 0; i < BATCH(SLAB_VECTORS); ++i) {
            const int depth = first_depth + (first + i * ROW_ITEMS) * 8;
            const bool is_real = DEPTH % (SLAB_VECTORS * 8) == 0
                                     ? IS_WITHIN(first + i * ROW_ITEMS, SLAB_VECTORS)
                                     : depth < DEPTH;
            const uint4 ordered = in_order(load_halves(ARGUMENTS, is_real ? depth : 0, norm));
            halves[i] = is_real ? ordered : (uint4)0;
        }
        UNROLL
        for (int i = 0; i < BATCH(SLAB_VECTORS); ++i) {
            const uint vector = first + i * ROW_ITEMS;
            const uint place = vector - vector % (4 * CHUNK_VECTORS) + vector % CHUNK_VECTORS * 4 +
                               vector / CHUNK_VECTORS % 4;
            if (IS_WITHIN(vector, SLAB_VECTORS) && (ROWS * ROW_ITEMS == ITEMS || ITEM / ROW_ITEMS < ROWS))
                SLAB[OWN_ROW * SLAB_PITCH + place] = halves[i];
        }
    }
}

typedef struct {
    float norm;
} Rows;

typedef struct {
    local const uint4* first;
} StepRows;

FUNCTION Rows open_rows(PARAMETERS, local float* spare, local uchar* scratch) {
    const Rows rows = {NORMALIZES ? measure_row(ARGUMENTS, spare) : 1};
    if (SLAB_STEPS == STEPS) stage_rows(ARGUMENTS, 0, rows.norm, scratch);
    return rows;
}

FUNCTION void begin_slab(PARAMETERS, const Rows* rows, uint pass, int first_step, local uchar* scratch) {
    if (SLAB_STEPS == STEPS) return;
    if (pass + first_step > 0) barrier(CLK_LOCAL_MEM_FENCE);
    stage_rows(ARGUMENTS, first_step * STEP_DEPTH, rows->norm, scratch);
    barrier(CLK_LOCAL_MEM_FENCE);
}

FUNCTION StepRows take_step(PARAMETERS, Rows* rows, int slab_step, local uchar* scratch) {
    const StepRows own = {SLAB + LANE_ROW * SLAB_PITCH + slab_step * STEP_DEPTH / 8 +
                          WARP * 8 * CHUNK_VECTORS + LANE % 4};
    return own;
}

FUNCTION uint4 left_vector(const StepRows* own, int number) { return own->first[number * 4]; }
