// Flash attention on a matrix unit. A group takes some queries of a head, and meets the keys 64 at a time.
// SHARERS items share a query: each scores some of the keys, and then keeps COLUMN_FRAGMENTS vectors of the
// weighted values. DEPTH and COLUMNS are constants, and all tensors aligned runs of 8. Follows
// attention/attention.cl and fragments.cl.

#define TILE_ROWS (ITEMS / SHARERS)
#define KEY_FRAGMENTS (64 / SHARERS / OWN_SUMS)
#define PADDED_DEPTH (CEIL_DIVIDE(DEPTH, 16) * 16)
#define PADDED_COLUMNS (COLUMN_FRAGMENTS * OWN_SUMS * SHARERS)

// Sub-groups that have the same rows take different parts of the keys, and of the columns.
#define FIRST_ROW (SUB_GROUP % (TILE_ROWS / FRAGMENT_ROWS) * FRAGMENT_ROWS)
#define PART (SUB_GROUP / (TILE_ROWS / FRAGMENT_ROWS))
#define SHARER (PART * (LANES / FRAGMENT_ROWS) + LANE / FRAGMENT_ROWS)
#define FRAGMENT_KEY(j) ((PART * KEY_FRAGMENTS + (j)) * FRAGMENT_COLUMNS)
#define FRAGMENT_COLUMN(j) ((PART * COLUMN_FRAGMENTS + (j)) * FRAGMENT_COLUMNS)

// The lines of queries and keys run along the depth, and those of weights and values along the keys. The
// values take the place of the keys. The padding spreads lines over the banks.
#define DEPTH_PITCH (PADDED_DEPTH * 2 + 16)
#define KEYS_PITCH (64 * 2 + 16)
#define EXCHANGE ((local float*)scratch + (FIRST_ROW + OWN_ROW) * SHARERS)
#define QUERY_TILE (scratch + ITEMS * 4)
#define WEIGHT_TILE (QUERY_TILE + TILE_ROWS * DEPTH_PITCH)
#define KEY_TILE (WEIGHT_TILE + TILE_ROWS * KEYS_PITCH)

// Queries and keys beyond the edge repeat the last one. All other padding is zeros.
#define LOAD_LINES(tile, lines, tensor, at, first, count)                                                    \
    for (int vector = ITEM; vector < (lines) * PADDED_DEPTH / 8; vector += ITEMS) {                          \
        const int line = vector / (PADDED_DEPTH / 8), depth = vector % (PADDED_DEPTH / 8) * 8;               \
        const index_t source = min(first + line, (index_t)count - 1);                                        \
        *(local uint4*)(tile + line * DEPTH_PITCH + depth * 2) =                                             \
            depth < DEPTH ? *(global const uint4*)(tensor + at(head, source, depth)) : (uint4)0;             \
    }

FUNCTION void load_values(PARAMETERS, index_t head, index_t first_key, local uchar* scratch) {
    NO_UNROLL  // Intel's compiler would spill.
    for (int vector = ITEM; vector < 8 * PADDED_COLUMNS; vector += ITEMS) {
        const int place = vector % 64, column = vector / 64 * 8;
        ushort8 values = 0;
        if (first_key + place < KEYS && column < COLUMNS)
            values = *(global const ushort8*)(value + VALUE_AT(head, first_key + place, column));
        const ushort lanes[] = {values.s0, values.s1, values.s2, values.s3,
                                values.s4, values.s5, values.s6, values.s7};
        UNROLL
        for (int i = 0; i < 8; ++i) ((local ushort*)(KEY_TILE + (column + i) * KEYS_PITCH))[place] = lanes[i];
    }
}

FUNCTION void score_keys(PARAMETERS, index_t head, index_t row, index_t first_key, local uchar* scratch,
                         float* scores) {
    SUMS products[KEY_FRAGMENTS] = {0};
    NO_UNROLL
    for (int byte = 0; byte < PADDED_DEPTH * 2; byte += 32) {
        const BFragment queries = load_b(QUERY_TILE + FIRST_ROW * DEPTH_PITCH + byte, DEPTH_PITCH);
        UNROLL
        for (int j = 0; j < KEY_FRAGMENTS; ++j) {
            const AFragment keys = load_a(KEY_TILE + FRAGMENT_KEY(j) * DEPTH_PITCH + byte, DEPTH_PITCH);
            products[j] = multiply(keys, queries, products[j]);
        }
    }
    UNROLL
    for (int j = 0; j < KEY_FRAGMENTS; ++j) TO_LANES(OWN_SUMS, products[j] * SCALE, scores + j * OWN_SUMS);
    UNROLL
    for (int i = 0; i < KEY_FRAGMENTS * OWN_SUMS; ++i) {
        const index_t other = first_key + FRAGMENT_KEY(i / OWN_SUMS) + OWN_COLUMN + i % OWN_SUMS;
#if HAS_MASK
        scores[i] += MASK_OF(head, min(row, (index_t)QUERIES - 1), min(other, (index_t)KEYS - 1));
#endif
        if (other >= KEYS) scores[i] = -INFINITY;
    }
}

// Gives their sum.
FUNCTION float store_weights(float* scores, float peak, local uchar* scratch) {
    float total = 0;
    UNROLL
    for (int i = 0; i < KEY_FRAGMENTS * OWN_SUMS; ++i) total += scores[i] = native_exp(scores[i] - peak);
    local uchar* const line = WEIGHT_TILE + (FIRST_ROW + OWN_ROW) * KEYS_PITCH;
    UNROLL
    for (int j = 0; j < KEY_FRAGMENTS; ++j)
        *(local VECTOR(B_TYPE, OWN_SUMS)*)(line + (FRAGMENT_KEY(j) + OWN_COLUMN) * 2) =
            NARROW(B_TYPE, OWN_SUMS, FROM_LANES(OWN_SUMS, scores + j * OWN_SUMS));
    return total;
}

FUNCTION void add_values(float decay, local uchar* scratch, SUMS* sums) {
    UNROLL
    for (int j = 0; j < COLUMN_FRAGMENTS; ++j) sums[j] *= decay;
    NO_UNROLL
    for (int byte = 0; byte < 64 * 2; byte += 32) {
        const BFragment weights = load_b(WEIGHT_TILE + FIRST_ROW * KEYS_PITCH + byte, KEYS_PITCH);
        UNROLL
        for (int j = 0; j < COLUMN_FRAGMENTS; ++j) {
            const AFragment values = load_a(KEY_TILE + FRAGMENT_COLUMN(j) * KEYS_PITCH + byte, KEYS_PITCH);
            sums[j] = multiply(values, weights, sums[j]);
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t head = tile / CEIL_DIVIDE(QUERIES, TILE_ROWS);
    const index_t first_row = tile % CEIL_DIVIDE(QUERIES, TILE_ROWS) * TILE_ROWS;
    const index_t row = first_row + FIRST_ROW + OWN_ROW;
    LOAD_LINES(QUERY_TILE, TILE_ROWS, query, QUERY_AT, first_row, QUERIES)
    SUMS sums[COLUMN_FRAGMENTS] = {0};
    // The total is only that of the item's own keys.
    float peak = -FLT_MAX, total = 0;
    NO_UNROLL
    for (index_t first_key = 0; first_key < KEYS; first_key += 64) {
        LOAD_LINES(KEY_TILE, 64, key, KEY_AT, first_key, KEYS)
        barrier(CLK_LOCAL_MEM_FENCE);
        float scores[KEY_FRAGMENTS * OWN_SUMS];
        score_keys(ARGUMENTS, head, row, first_key, scratch, scores);
        const float old_peak = peak;
        UNROLL
        for (int i = 0; i < KEY_FRAGMENTS * OWN_SUMS; ++i) peak = fmax(peak, scores[i]);
        EXCHANGE[SHARER] = peak;
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL
        for (int other = 0; other < SHARERS; ++other) peak = fmax(peak, EXCHANGE[other]);
        const float decay = exp(old_peak - peak);
        total = total * decay + store_weights(scores, peak, scratch);
        load_values(ARGUMENTS, head, first_key, scratch);
        barrier(CLK_LOCAL_MEM_FENCE);
        add_values(decay, scratch, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    EXCHANGE[SHARER] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    UNROLL
    for (int other = 0; other < SHARERS; ++other) total += EXCHANGE[other];
    UNROLL
    for (int j = 0; j < COLUMN_FRAGMENTS; ++j) {
        const index_t column = FRAGMENT_COLUMN(j) + OWN_COLUMN;
        if (row < QUERIES && column < COLUMNS)
            store_result(ARGUMENTS, head, row, column, sums[j] / fmax(total, FLT_MIN));
    }
}
