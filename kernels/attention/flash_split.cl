// Flash attention for f32, whose factors are split into bf16 parts. A warpgroup takes 64 queries of one head.
// Inputs are aligned runs of 8, and are split on their way into local memory. No copy runs ahead, which
// leaves room for several groups on a compute unit that hide each other's loads. Follows split.cl,
// online_softmax.cl, and one of weigh_mma_sync.cl and weigh_wgmma.cl.

// Each operand has its blocks of high parts, and then those of low ones.
#define KEY_PARTS BLOCK(scratch, 2 * DEPTH_BLOCKS)
#define VALUE_PARTS BLOCK(scratch, 4 * DEPTH_BLOCKS)

// An item's share of 64 rows. Zeros fill up the blocks.
#define SHARE_OF(width) (4 * CEIL_DIVIDE(width, 64))
#define LOAD_SHARE(share, tensor, TENSOR_AT, first_row, rows, width)                                         \
    UNROLL                                                                                                   \
    for (int i = 0; i < SHARE_OF(width); ++i) {                                                              \
        const index_t row = first_row + ITEM / 8 + i % 4 * 16, column = i / 4 * 64 + ITEM % 8 * 8;           \
        share[i] = row < rows && column < width ? LOAD(f32, 8, tensor + TENSOR_AT(head, row, column)) : 0;   \
    }

FUNCTION void store_parts(local uchar* parts, const float8* share, int blocks) {
    UNROLL
    for (int i = 0; i < 4 * blocks; ++i) {
        const uint8 pairs = (uint8)(split_to_bf16x2(share[i].s01), split_to_bf16x2(share[i].s23),
                                    split_to_bf16x2(share[i].s45), split_to_bf16x2(share[i].s67));
        local uchar* const high = BLOCK(parts, i / 4) + SWIZZLED(ITEM / 8 + i % 4 * 16, ITEM % 8);
        *(local uint4*)high = pairs.even;
        *(local uint4*)BLOCK(high, blocks) = pairs.odd;
    }
}

// Meets one step's `keys`, which are 64 but for the last.
FUNCTION void attend(PARAMETERS, index_t head, index_t first_row, index_t step, int keys, Softmax* softmax,
                     float sums[][BAND_SUMS], local uchar* scratch) {
    float8 key_share[SHARE_OF(DEPTH)], value_share[SHARE_OF(COLUMNS)];
    LOAD_SHARE(key_share, key, KEY_AT, step * 64, KEYS, DEPTH);
    LOAD_SHARE(value_share, value, VALUE_AT, step * 64, KEYS, COLUMNS);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_parts(KEY_PARTS, key_share, DEPTH_BLOCKS);
    store_parts(VALUE_PARTS, value_share, COLUMN_BLOCKS);
    PUBLISH_COPIES();
    barrier(CLK_LOCAL_MEM_FENCE);

    float products[1][BAND_SUMS] = {0}, masks[BAND_SUMS] = {0};
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block) {
        local const uchar *left = BLOCK(scratch, block), *right = BLOCK(KEY_PARTS, block);
        multiply(products, BLOCK(left, DEPTH_BLOCKS), right, SLICES_OF(block));
        multiply(products, left, BLOCK(right, DEPTH_BLOCKS), SLICES_OF(block));
        multiply(products, left, right, SLICES_OF(block));
    }
    fetch_masks(ARGUMENTS, head, first_row, step, keys, masks);
    COLLECT_SUMS(products);

    float weights[BAND_SUMS] = {0};
    take_softmax(softmax, products[0], masks, keys, weights, sums);
    uint high[BAND_SUMS / 2], low[BAND_SUMS / 2];
    UNROLL
    for (int i = 0; i < BAND_SUMS / 2; ++i) {
        const uint2 parts = split_to_bf16x2(from_lanes_2(weights + 2 * i));
        high[i] = parts.x;
        low[i] = parts.y;
    }
    weigh_values(sums, high, BLOCK(VALUE_PARTS, COLUMN_BLOCKS), MULTIPLIED(keys));
    weigh_values(sums, low, VALUE_PARTS, MULTIPLIED(keys));
    weigh_values(sums, high, VALUE_PARTS, MULTIPLIED(keys));
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t head = (uindex_t)tile / CEIL_DIVIDE(QUERIES, 64),
                  first_row = (uindex_t)tile % CEIL_DIVIDE(QUERIES, 64) * 64;
    float8 query_share[SHARE_OF(DEPTH)];
    LOAD_SHARE(query_share, query, QUERY_AT, first_row, QUERIES, DEPTH);
    store_parts(scratch, query_share, DEPTH_BLOCKS);

    Softmax softmax = {{LOWEST_PEAK, LOWEST_PEAK}, {0, 0}};
    float sums[COLUMN_BLOCKS][BAND_SUMS] = {0};
    NO_UNROLL
    for (index_t step = 0; step < KEYS / 64; ++step)
        attend(ARGUMENTS, head, first_row, step, 64, &softmax, sums, scratch);
    if (KEYS % 64 != 0) attend(ARGUMENTS, head, first_row, KEYS / 64, KEYS % 64, &softmax, sums, scratch);

    const float scales[2] = {row_scale(&softmax, 0), row_scale(&softmax, 1)};
    UNROLL
    for (int sum = 0; sum < COLUMN_BLOCKS * BAND_SUMS; sum += 2)
        if (first_row + ROW_OF(sum) < QUERIES && KEY_OF(sum) < COLUMNS)
            store_result(ARGUMENTS, head, first_row + ROW_OF(sum), KEY_OF(sum),
                         from_lanes_2(&SUM(sums, sum)) * scales[IS_LOWER(sum)]);
}
