// A team's products in f32. An item has one cell, whose output is a letter, and multiplies four rows by one
// of SHARES of the columns. The weights stay in local memory if it HOLDS_WEIGHTS. Follows post.cl.

#define SHARES (ITEMS / (OWN_ROWS / 4))
#define PITCH OWN_ROWS

// Local memory holds the state [unit][sequence], the products and the weights [column][row].
#define PRODUCTS ((local float*)scratch + CEIL_DIVIDE(LETTERS, 4) * 4)
#define OWN_WEIGHTS ((local WEIGHTS_TYPE*)(PRODUCTS + ITEMS * TILE_SEQUENCES * 4))

// Where the item's rows begin.
typedef struct {
    index_t rows[4];
} Held;

FUNCTION void hold_weights(PARAMETERS, const Member* member, Held* held, local uchar* scratch) {
    UNROLL
    for (int i = 0; i < 4; ++i) held->rows[i] = own_row_at(ARGUMENTS, member, ITEM % (OWN_ROWS / 4) * 4 + i);
    if (!HOLDS_WEIGHTS) return;
    // Eight neighbouring items read one row.
    _Pragma("unroll 16") for (int place = ITEM; place < CEIL_DIVIDE(HIDDEN, 8) * 8 * OWN_ROWS;
                              place += ITEMS) {
        const int row = place / 8 % OWN_ROWS, column = min(place / 8 / OWN_ROWS * 8 + place % 8, HIDDEN - 1);
        OWN_WEIGHTS[column * OWN_ROWS + row] = weights[own_row_at(ARGUMENTS, member, row) + column];
    }
}

FUNCTION float4 four_weights(PARAMETERS, const Held* held, int vector, int column, local uchar* scratch) {
    if (HOLDS_WEIGHTS)
        return WIDEN(WEIGHTS_TYPE, 4,
                     ((local VECTOR(WEIGHTS_TYPE, 4)*)(OWN_WEIGHTS + column * OWN_ROWS))[vector]);
    return (float4)(READ_WEIGHTS(held->rows[0] + column), READ_WEIGHTS(held->rows[1] + column),
                    READ_WEIGHTS(held->rows[2] + column), READ_WEIGHTS(held->rows[3] + column));
}

FUNCTION void send_outputs(const Member* member, const float* outputs, local uchar* scratch) {
    const int box = ITEMS_UNIT(member) * TILE_SEQUENCES + SEAT(0);
    if (HAS_SEAT(0) && box < LETTERS) send(member, box, as_uint(outputs[0]), scratch);
}

FUNCTION void find_products(PARAMETERS, Member* member, const Held* held, local uchar* scratch) {
    collect(ARGUMENTS, member, scratch);
    const int vector = ITEM % (OWN_ROWS / 4), share = ITEM / (OWN_ROWS / 4);
    if (share >= SHARES) return;
    float4 sums[TILE_SEQUENCES] = {0};
    _Pragma("unroll 16") for (int turn = 0; turn < CEIL_DIVIDE(HIDDEN, SHARES); ++turn) {
        const int column = turn * SHARES + share;
        if (HIDDEN % SHARES != 0 && column >= HIDDEN) break;
        const float4 four = four_weights(ARGUMENTS, held, vector, column, scratch);
        float factors[TILE_SEQUENCES];
        TO_LANES(TILE_SEQUENCES, ((local FLOATS(TILE_SEQUENCES)*)scratch)[column], factors);
        UNROLL
        for (int i = 0; i < TILE_SEQUENCES; ++i) sums[i] += four * factors[i];
    }
    UNROLL
    for (int i = 0; i < TILE_SEQUENCES; ++i)
        ((local float4*)(PRODUCTS + (share * TILE_SEQUENCES + i) * PITCH))[vector] = sums[i];
}
