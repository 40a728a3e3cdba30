// The online softmax of the flash attention kernels. A warp takes 16 queries of one head, and meets the keys
// and values in steps of 64. In local memory, operands are blocks of 64 x 64 values of 16 bits. Follows
// attention.cl and the files of a 64 x 64 tensor-core tile.

#define DEPTH_BLOCKS CEIL_DIVIDE(DEPTH, 64)
#define COLUMN_BLOCKS CEIL_DIVIDE(COLUMNS, 64)
#define STEPS CEIL_DIVIDE(KEYS, 64)
// How many of a step's `keys` to multiply. A branch at run time would make wgmma wait for each instruction.
#define MULTIPLIED(keys) (KEYS_ARE_CONSTANT ? (keys) : 64)

// Where it can, the scale waits until the exponent. A mask of f32's lowest value would overflow there.
#define SCALES_LATE (!HAS_MASK && SCALE > 0)
#define TO_EXPONENT (SCALES_LATE ? SCALE * M_LOG2E_F : M_LOG2E_F)
#if USE_PTX
#define EXP2(power) fast_exp2_1(power, 0)
#else
#define EXP2 native_exp2
#endif
#define WEIGHT(score, peak)                                                                                  \
    EXP2(SCALES_LATE ? fma(score, TO_EXPONENT, -(peak) * TO_EXPONENT) : ((score) - (peak)) * TO_EXPONENT)
#define LOWEST_PEAK (SCALES_LATE ? -1e30f : -FLT_MAX)

#define BLOCK(start, block) ((start) + (block) * 64 * 128)
#define SLICES_OF(block) ((block) < DEPTH / 64 ? 4 : CEIL_DIVIDE(DEPTH % 64, 16))

// A lane has 32 sums for each 64 keys or columns. These say where one lies.
#define SUM(sums, sum) (sums)[(sum) / BAND_SUMS][(sum) % BAND_SUMS]
#define IS_LOWER(sum) ((sum) / 2 % 2)
#define ROW_OF(sum) (WARP * 16 + LANE / 4 + IS_LOWER(sum) * 8)
#define KEY_OF(sum) ((sum) / 4 * 8 + LANE % 4 * 2 + (sum) % 2)

FUNCTION void fetch_masks(PARAMETERS, index_t head, index_t first_row, index_t step, int keys, float* masks) {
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

// Turns the products with one step's `keys` into weights, and scales the sums so far down to the new peaks.
FUNCTION void take_softmax(Softmax* softmax, const float* products, const float* masks, int keys,
                           float* weights, float sums[][BAND_SUMS]) {
    float scores[BAND_SUMS], peaks[2] = {softmax->peaks[0], softmax->peaks[1]}, decays[2];
    UNROLL
    for (int sum = 0; sum < BAND_SUMS; ++sum) {
        scores[sum] = SCALES_LATE ? products[sum] : fma(products[sum], SCALE, masks[sum]);
        if (sum / 4 * 8 + 8 > keys && KEY_OF(sum) >= keys) scores[sum] = -INFINITY;
        if (sum / 4 * 8 < keys) peaks[IS_LOWER(sum)] = fmax(peaks[IS_LOWER(sum)], scores[sum]);
    }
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
        to_lanes_2(pair, weights + sum);
    }
    UNROLL
    for (int sum = 0; sum < COLUMN_BLOCKS * BAND_SUMS; ++sum) SUM(sums, sum) *= decays[IS_LOWER(sum)];
}

// What a row's sums are multiplied by in the end.
FUNCTION float row_scale(const Softmax* softmax, int lower) {
    return native_recip(fmax(over_row(softmax->totals[lower], false), FLT_MIN));
}
