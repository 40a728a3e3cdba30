// Flash attention for any GPU. A group takes 16 * ITEM_ROWS queries of a head, and meets the keys 32 at a
// time. Eight neighbouring items share their rows: each scores 4 of the keys, and then weighs every eighth
// vector of the values' columns. DEPTH and COLUMNS are constants, and all tensors aligned runs of 4. Follows
// attention.cl.

#define TILE_ROWS (16 * ITEM_ROWS)
#define OWN_VECTORS CEIL_DIVIDE(COLUMNS, 32)
#define ACROSS (ITEM % 8)
#define ROW_FLOATS FLOATS(ITEM_ROWS)

// Queries, keys and weights lie depth by depth, with padding that spreads their stores over the banks. The
// values take the place of the keys.
#define ROW_PITCH (TILE_ROWS + 4)
#define KEY_PITCH (32 + 4)
#define QUERY_TILE ((local float*)scratch)
#define WEIGHT_TILE (QUERY_TILE + DEPTH * ROW_PITCH)
#define EXCHANGE (WEIGHT_TILE + 32 * ROW_PITCH)
#define KEY_TILE (EXCHANGE + 8 * ROW_PITCH)
#define OWN_ROWS(tile, line) (((local ROW_FLOATS*)((tile) + (line) * ROW_PITCH))[ITEM / 8])

FUNCTION void put_transposed(float4 values, local float* first, int pitch) {
    first[0] = values.x;
    first[pitch] = values.y;
    first[2 * pitch] = values.z;
    first[3 * pitch] = values.w;
}

// Rows and keys beyond the edge repeat the last one, and values there are zeros.
FUNCTION void load_queries(PARAMETERS, index_t head, index_t first_row, local uchar* scratch) {
    for (int vector = ITEM; vector < TILE_ROWS * DEPTH / 4; vector += ITEMS) {
        const int line = vector / (DEPTH / 4), depth = vector % (DEPTH / 4) * 4;
        const index_t row = min(first_row + line, (index_t)QUERIES - 1);
        put_transposed(LOAD(QUERY_TYPE, 4, query + QUERY_AT(head, row, depth)),
                       QUERY_TILE + depth * ROW_PITCH + line, ROW_PITCH);
    }
}

FUNCTION void load_keys(PARAMETERS, index_t head, index_t first_key, local uchar* scratch) {
    for (int vector = ITEM; vector < 8 * DEPTH; vector += ITEMS) {
        const int line = vector / (DEPTH / 4), depth = vector % (DEPTH / 4) * 4;
        const index_t other = min(first_key + line, (index_t)KEYS - 1);
        put_transposed(LOAD(KEY_TYPE, 4, key + KEY_AT(head, other, depth)),
                       KEY_TILE + depth * KEY_PITCH + line, KEY_PITCH);
    }
}

FUNCTION void load_values(PARAMETERS, index_t head, index_t first_key, local uchar* scratch) {
    for (int vector = ITEM; vector < 8 * COLUMNS; vector += ITEMS) {
        const index_t other = first_key + vector / (COLUMNS / 4), column = vector % (COLUMNS / 4) * 4;
        ((local float4*)KEY_TILE)[vector] =
            other < KEYS ? LOAD(VALUE_TYPE, 4, value + VALUE_AT(head, other, column)) : (float4)0;
    }
}

// Each score is a vector over the item's rows.
FUNCTION void score_keys(PARAMETERS, index_t head, index_t first_row, index_t first_key, local uchar* scratch,
                         ROW_FLOATS* scores) {
    _Pragma("unroll 8") for (int depth = 0; depth < DEPTH; ++depth) {
        const ROW_FLOATS queries = OWN_ROWS(QUERY_TILE, depth);
        const float4 keys = ((local const float4*)(KEY_TILE + depth * KEY_PITCH))[ACROSS];
        scores[0] += queries * keys.x;
        scores[1] += queries * keys.y;
        scores[2] += queries * keys.z;
        scores[3] += queries * keys.w;
    }
    UNROLL
    for (int i = 0; i < 4; ++i) {
        const index_t other = first_key + ACROSS * 4 + i;
        float masks[ITEM_ROWS] = {0};
#if HAS_MASK
        UNROLL
        for (int j = 0; j < ITEM_ROWS; ++j)
            masks[j] = MASK_OF(head, min(first_row + ITEM / 8 * ITEM_ROWS + j, (index_t)QUERIES - 1),
                               min(other, (index_t)KEYS - 1));
#endif
        scores[i] = other < KEYS ? scores[i] * SCALE + FROM_LANES(ITEM_ROWS, masks) : (ROW_FLOATS)(-INFINITY);
    }
}

FUNCTION void add_values(ROW_FLOATS decay, local uchar* scratch, float4 sums[][OWN_VECTORS]) {
    float factors[ITEM_ROWS];
    TO_LANES(ITEM_ROWS, decay, factors);
    UNROLL
    for (int i = 0; i < ITEM_ROWS * OWN_VECTORS; ++i)
        sums[i / OWN_VECTORS][i % OWN_VECTORS] *= factors[i / OWN_VECTORS];
    _Pragma("unroll 8") for (int line = 0; line < 32; ++line) {
        TO_LANES(ITEM_ROWS, OWN_ROWS(WEIGHT_TILE, line), factors);
        UNROLL
        for (int j = 0; j < OWN_VECTORS; ++j) {
            const float4 values =
                ((local const float4*)(KEY_TILE + line * COLUMNS))[min(j * 8 + ACROSS, COLUMNS / 4 - 1)];
            UNROLL
            for (int i = 0; i < ITEM_ROWS; ++i) sums[i][j] += factors[i] * values;
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t head = tile / CEIL_DIVIDE(QUERIES, TILE_ROWS),
                  first_row = tile % CEIL_DIVIDE(QUERIES, TILE_ROWS) * TILE_ROWS;
    load_queries(ARGUMENTS, head, first_row, scratch);
    float4 sums[ITEM_ROWS][OWN_VECTORS] = {0};
    // The total is only that of the item's own keys.
    ROW_FLOATS peak = -FLT_MAX, total = 0;
    NO_UNROLL
    for (index_t first_key = 0; first_key < KEYS; first_key += 32) {
        load_keys(ARGUMENTS, head, first_key, scratch);
        barrier(CLK_LOCAL_MEM_FENCE);
        ROW_FLOATS scores[4] = {0};
        score_keys(ARGUMENTS, head, first_row, first_key, scratch, scores);
        OWN_ROWS(EXCHANGE, ACROSS) = fmax(fmax(scores[0], scores[1]), fmax(scores[2], scores[3]));
        barrier(CLK_LOCAL_MEM_FENCE);

        load_values(ARGUMENTS, head, first_key, scratch);
        const ROW_FLOATS old_peak = peak;
        UNROLL
        for (int other = 0; other < 8; ++other) peak = fmax(peak, OWN_ROWS(EXCHANGE, other));
        const ROW_FLOATS decay = exp(old_peak - peak);
        total *= decay;
        UNROLL
        for (int i = 0; i < 4; ++i) total += OWN_ROWS(WEIGHT_TILE, ACROSS * 4 + i) = exp(scores[i] - peak);
        barrier(CLK_LOCAL_MEM_FENCE);
        add_values(decay, scratch, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    OWN_ROWS(EXCHANGE, ACROSS) = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    UNROLL
    for (int other = 0; other < 8; ++other) total += OWN_ROWS(EXCHANGE, other);
    float totals[ITEM_ROWS];
    TO_LANES(ITEM_ROWS, fmax(total, FLT_MIN), totals);
    UNROLL
    for (int i = 0; i < ITEM_ROWS * OWN_VECTORS; ++i) {
        const index_t row = first_row + ITEM / 8 * ITEM_ROWS + i / OWN_VECTORS,
                      column = (i % OWN_VECTORS * 8 + ACROSS) * 4;
        if (row < QUERIES && column < COLUMNS)
            store_result(ARGUMENTS, head, row, column,
                         sums[i / OWN_VECTORS][i % OWN_VECTORS] / totals[i / OWN_VECTORS]);
    }
}
