// How the flash attention kernels for f16 and bf16 copy their inputs, which are aligned runs of 8, round
// their weights and store their results. Follows online_softmax.cl.

// Four warps copy `count` rows, as one swizzled matrix for each 64 of the width. Zeros fill up the last
// slice of 16, and nothing reads what lies beyond it.
#define COPY_BLOCKS(to, tensor, TENSOR_AT, first_row, count, rows, width)                                    \
    NO_UNROLL                                                                                                \
    for (int line = ITEM % 128 / 8, turn = 0; turn < (count) / 64; ++turn, line += 64) {                     \
        UNROLL                                                                                               \
        for (int i = 0; i < 4 * CEIL_DIVIDE(width, 64); ++i) {                                               \
            const index_t row = first_row + line + i % 4 * 16, column = i / 4 * 64 + ITEM % 8 * 8;           \
            if (width % 64 != 0 && column >= CEIL_DIVIDE(width, 16) * 16) continue;                          \
            copy_chunk((to) + SWIZZLED(line, ITEM % 8) + (i / 4 * (count) + i % 4 * 16) * 128,               \
                       tensor + TENSOR_AT(head, row, column),                                                \
                       row < rows && (width % 64 == 0 || column < width));                                   \
        }                                                                                                    \
    }

FUNCTION void copy_keys_and_values(PARAMETERS, index_t head, index_t step, local uchar* stage) {
    COPY_BLOCKS(stage, key, KEY_AT, step * 64, 64, KEYS, DEPTH);
    COPY_BLOCKS(BLOCK(stage, DEPTH_BLOCKS), value, VALUE_AT, step * 64, 64, KEYS, COLUMNS);
}

// `take_softmax`, with the weights as the pairs that are multiplied.
FUNCTION void take_weights(Softmax* softmax, const float* products, const float* masks, int keys, uint* pairs,
                           float sums[][BAND_SUMS]) {
    float weights[BAND_SUMS] = {0};
    take_softmax(softmax, products, masks, keys, weights, sums);
    UNROLL
    for (int sum = 0; sum < BAND_SUMS; sum += 2)
        if (sum / 4 * 8 < keys) pairs[sum / 2] = NARROW(VALUE_TYPE, 2, from_lanes_2(weights + sum));
}

// Each warp passes its results through its part of `buffer`, so that a lane stores 16 bytes of a row.
FUNCTION void store_rows(PARAMETERS, index_t head, index_t first_row, const Softmax* softmax,
                         float sums[][BAND_SUMS], local uchar* buffer) {
    const float scales[2] = {row_scale(softmax, 0), row_scale(softmax, 1)};
    UNROLL
    for (int block = 0; block < COLUMN_BLOCKS; ++block) {
        await_warp();
        UNROLL
        for (int sum = 0; sum < BAND_SUMS; sum += 2)
            if (block * 64 + sum / 4 * 8 < COLUMNS)
                ((local uint*)(buffer + SWIZZLED(ROW_OF(sum), sum / 4)))[LANE % 4] =
                    NARROW(VALUE_TYPE, 2, from_lanes_2(sums[block] + sum) * scales[IS_LOWER(sum)]);
        await_warp();
        UNROLL
        for (int i = 0; i < 4; ++i) {
            const int line = WARP * 16 + i * 4 + LANE / 8, column = block * 64 + LANE % 8 * 8;
            const uint4 results = *(local uint4*)(buffer + SWIZZLED(line, LANE % 8));
            if (first_row + line < QUERIES && column < COLUMNS)
                store_result(ARGUMENTS, head, first_row + line, column, WIDEN(VALUE_TYPE, 8, results));
        }
    }
}
