// Attention on tensor cores, with the softmax taken online. A group of four warps takes 64 queries of one
// head, and meets the keys and values 64 at a time, which pass through a ring of STAGES. The inputs are f16
// in aligned runs of 8. A row whose keys are all masked gives zeros.
// Follows the files of a 64 x 64 tensor-core tile, and one of weigh_mma_sync.cl and weigh_wgmma.cl.

// Local memory holds blocks of 64 x 64: the queries, and then in each stage the keys and the values.
#define BLOCK_BYTES (64 * 128)
#define DEPTH_BLOCKS CEIL_DIVIDE(DEPTH, 64)
#define COLUMN_BLOCKS CEIL_DIVIDE(COLUMNS, 64)
#define STAGE(step)                                                                                          \
    (scratch + (DEPTH_BLOCKS + (uint)(step) % STAGES * (DEPTH_BLOCKS + COLUMN_BLOCKS)) * BLOCK_BYTES)
#define STEPS CEIL_DIVIDE(KEYS, 64)
#define AHEAD (STAGES - 1)
// Where it can, the scale waits until the exponent. A mask of f32's lowest value would overflow there.
#define SCALES_LATE (!HAS_MASK && SCALE > 0)
#define TO_EXPONENT (SCALES_LATE ? SCALE * M_LOG2E_F : M_LOG2E_F)
#define EXP2(power) fast_exp2_1(power, 0)
#define WEIGHT(score, peak)                                                                                  \
    EXP2(SCALES_LATE ? fma(score, TO_EXPONENT, -(peak) * TO_EXPONENT) : ((score) - (peak)) * TO_EXPONENT)
#define LOWEST_PEAK (SCALES_LATE ? -1e30f : -FLT_MAX)

// Fills with zeros beyond `rows` and `width`.
#define COPY_BLOCKS(to, tensor, TENSOR_AT, first_row, rows, width)                                           \
    UNROLL                                                                                                   \
    for (int i = 0; i < 4 * CEIL_DIVIDE(width, 64); ++i) {                                                   \
        const index_t row = first_row + i % 4 * 16 + ITEM / 8, column = i / 4 * 64 + ITEM % 8 * 8;           \
        copy_chunk((to) + SWIZZLED(i * 16 + ITEM / 8, ITEM % 8), tensor + TENSOR_AT(head, row, column),      \
                   row < rows && (width % 64 == 0 || column < width));                                       \
    }

FUNCTION void copy_step(PARAMETERS, index_t head, index_t step, local uchar* scratch) {
    if (step < STEPS) {
        COPY_BLOCKS(STAGE(step), key, KEY_AT, step * 64, KEYS, DEPTH)
        COPY_BLOCKS(STAGE(step) + DEPTH_BLOCKS * BLOCK_BYTES, value, VALUE_AT, step * 64, KEYS, COLUMNS)
    }
    commit_copies();
}

// Where one of a lane's 32 sums lies in a block.
#define IS_LOWER(sum) ((sum) / 2 % 2)
#define ROW_OF(sum) (WARP * 16 + LANE / 4 + IS_LOWER(sum) * 8)
#define KEY_OF(sum) ((sum) / 4 * 8 + LANE % 4 * 2 + (sum) % 2)

FUNCTION void score_keys(PARAMETERS, index_t head, index_t first_row, index_t step, int keys,
                         local uchar* scratch, float scores[][BAND_SUMS]) {
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block)
        multiply(scores, scratch + block * BLOCK_BYTES, STAGE(step) + block * BLOCK_BYTES,
                 DEPTH < 64 ? CEIL_DIVIDE(DEPTH, 16) : 4);
    copy_step(ARGUMENTS, head, step + AHEAD, scratch);
    float masks[BAND_SUMS] = {0};
#if HAS_MASK
    UNROLL
    for (int sum = 0; sum < BAND_SUMS; sum += MASK_WIDTH) {
        const index_t row = min(first_row + ROW_OF(sum), (index_t)QUERIES - 1);
        if (keys == 64 || KEY_OF(sum) < keys)
            TO_LANES(MASK_WIDTH,
                     LOAD(MASK_TYPE, MASK_WIDTH, mask + MASK_AT(head, row, step * 64 + KEY_OF(sum))),
                     masks + sum);
    }
#endif
    COLLECT_SUMS(scores);
    UNROLL
    for (int sum = 0; sum < BAND_SUMS; ++sum) {
        if (!SCALES_LATE) scores[0][sum] = fma(scores[0][sum], SCALE, masks[sum]);
        if (keys < 64 && KEY_OF(sum) >= keys) scores[0][sum] = -INFINITY;
    }
}

// Over the four lanes that share a row.
FUNCTION float over_row(float held, bool take_maximum) {
    UNROLL
    for (int distance = 1; distance < 4; distance *= 2) {
        float other;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(held), "r"(distance));
        held = take_maximum ? fmax(held, other) : held + other;
    }
    return held;
}

// For a lane's upper and lower row: the highest score so far, and the lane's share of the weights' sum.
typedef struct {
    float peaks[2], totals[2];
} Softmax;

// Turns scores into weights, and scales what has been summed so far down to the new peaks.
FUNCTION void take_softmax(Softmax* softmax, const float* scores, int keys, uint* weights,
                           float sums[][BAND_SUMS]) {
    float peaks[2] = {softmax->peaks[0], softmax->peaks[1]}, decays[2];
    UNROLL
    for (int sum = 0; sum < BAND_SUMS; ++sum)
        if (sum / 4 * 8 < keys) peaks[IS_LOWER(sum)] = fmax(peaks[IS_LOWER(sum)], scores[sum]);
    UNROLL
    for (int lower = 0; lower < 2; ++lower) {
        peaks[lower] = over_row(peaks[lower], true);
        decays[lower] = EXP2((softmax->peaks[lower] - peaks[lower]) * TO_EXPONENT);
        softmax->peaks[lower] = peaks[lower];
        softmax->totals[lower] *= decays[lower];
    }
    UNROLL
    for (int sum = 0; sum < BAND_SUMS; sum += 2) {
        if (sum / 4 * 8 >= keys) continue;
        const float2 pair = (float2)(WEIGHT(scores[sum], peaks[IS_LOWER(sum)]),
                                     WEIGHT(scores[sum + 1], peaks[IS_LOWER(sum)]));
        softmax->totals[IS_LOWER(sum)] += pair.x + pair.y;
        weights[sum / 2] = narrow_f16x2(pair);
    }
    UNROLL
    for (int i = 0; i < COLUMN_BLOCKS * BAND_SUMS; ++i)
        sums[i / BAND_SUMS][i % BAND_SUMS] *= decays[IS_LOWER(i)];
}

// Meets one step's `keys`, which are 64 but for the last.
FUNCTION void attend(PARAMETERS, index_t head, index_t first_row, index_t step, int keys, Softmax* softmax,
                     float sums[][BAND_SUMS], local uchar* scratch) {
    AWAIT_COPIES(AHEAD - 1);
    PUBLISH_COPIES();
    barrier(CLK_LOCAL_MEM_FENCE);
    float scores[1][BAND_SUMS] = {0};
    uint weights[BAND_SUMS / 2] = {0};
    score_keys(ARGUMENTS, head, first_row, step, keys, scratch, scores);
    take_softmax(softmax, scores[0], keys, weights, sums);
    UNROLL
    for (int block = 0; block < COLUMN_BLOCKS; ++block)
        weigh_values(sums + block, weights, STAGE(step) + (DEPTH_BLOCKS + block) * BLOCK_BYTES);
}

// Passes the results through local memory, so that each item stores 16 bytes of a row.
FUNCTION void store_rows(PARAMETERS, index_t head, index_t first_row, const Softmax* softmax,
                         float sums[][BAND_SUMS], local uchar* scratch) {
    const float scales[2] = {1 / fmax(over_row(softmax->totals[0], false), FLT_MIN),
                             1 / fmax(over_row(softmax->totals[1], false), FLT_MIN)};
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0; i < COLUMN_BLOCKS * BAND_SUMS; i += 2) {
        const int block = i / BAND_SUMS, sum = i % BAND_SUMS;
        local uchar* chunk = scratch + block * BLOCK_BYTES + SWIZZLED(ROW_OF(sum), sum / 4);
        ((local f16x2*)chunk)[LANE % 4] =
            narrow_f16x2(from_lanes_2(sums[block] + sum) * scales[IS_LOWER(sum)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0; i < 4 * COLUMN_BLOCKS; ++i) {
        const index_t row = first_row + i % 4 * 16 + ITEM / 8, column = i / 4 * 64 + ITEM % 8 * 8;
        const f16x8 results = *(local f16x8*)(scratch + SWIZZLED(i * 16 + ITEM / 8, ITEM % 8));
        if (row < QUERIES && column < COLUMNS)
            store_result(ARGUMENTS, head, row, column, widen_f16x8(results));
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t head = (uindex_t)tile / CEIL_DIVIDE(QUERIES, 64),
                  first_row = (uindex_t)tile % CEIL_DIVIDE(QUERIES, 64) * 64;
    COPY_BLOCKS(scratch, query, QUERY_AT, first_row, QUERIES, DEPTH)
    UNROLL
    for (int step = 0; step < AHEAD; ++step) copy_step(ARGUMENTS, head, step, scratch);

    Softmax softmax = {{LOWEST_PEAK, LOWEST_PEAK}, {0, 0}};
    float sums[COLUMN_BLOCKS][BAND_SUMS] = {0};
    NO_UNROLL
    for (index_t step = 0; step < KEYS / 64; ++step)
        attend(ARGUMENTS, head, first_row, step, 64, &softmax, sums, scratch);
    if (KEYS % 64 != 0) attend(ARGUMENTS, head, first_row, KEYS / 64, KEYS % 64, &softmax, sums, scratch);
    AWAIT_COPIES(0);  // Without keys, the queries may still be on their way.
    store_rows(ARGUMENTS, head, first_row, &softmax, sums, scratch);
}
