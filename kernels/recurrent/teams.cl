// Runs a recurrent cell on teams of groups that wait for each other. An item keeps the state of one unit in
// one sequence, whose output is a letter. UNITS is a multiple of 4, and so is HIDDEN unless it HOLDS_WEIGHTS.
// Follows post.cl.

#define OWN_ROWS (GATES * UNITS)
#define SHARES (ITEMS / (OWN_ROWS / 4))
#define SEQUENCE_FLOATS FLOATS(TILE_SEQUENCES)

// Local memory holds products [share][sequence][row], the state [unit][sequence] and weights [column][row].
#define PRODUCTS ((local float*)scratch)
#define STATE (PRODUCTS + ITEMS * TILE_SEQUENCES * 4)
#define OWN_WEIGHTS ((local WEIGHTS_TYPE*)(STATE + CEIL_DIVIDE(LETTERS, 4) * 4))

#define HAS_CELL(unit) (ITEM < UNITS * TILE_SEQUENCES && (unit) < HIDDEN)

FUNCTION void load_weights(PARAMETERS, int first_unit, local uchar* scratch) {
    _Pragma("unroll 16") for (int place = ITEM; place < HIDDEN * OWN_ROWS; place += ITEMS) {
        const int row = place % OWN_ROWS / UNITS * HIDDEN + min(first_unit + place % UNITS, HIDDEN - 1);
        OWN_WEIGHTS[place] = weights[WEIGHTS_AT(row, place / OWN_ROWS)];
    }
}

// Four of the group's rows in one column.
FUNCTION float4 four_weights(PARAMETERS, int first_unit, int row, int column, local uchar* scratch) {
#if HOLDS_WEIGHTS
    return WIDEN(WEIGHTS_TYPE, 4, *(local VECTOR(WEIGHTS_TYPE, 4)*)(OWN_WEIGHTS + column * OWN_ROWS + row));
#else
    const int unit = min(first_unit + row % UNITS, HIDDEN - 4);
    return LOAD(WEIGHTS_TYPE, 4, weights + WEIGHTS_AT(row / UNITS * HIDDEN + unit, column));
#endif
}

// Sends this item's value, and brings those of the whole team into STATE.
FUNCTION void exchange(PARAMETERS, Post* post, int unit, float value, local uchar* scratch) {
    if (HAS_CELL(unit)) send(post, unit * TILE_SEQUENCES + ITEM / UNITS, as_uint(value));
    collect(ARGUMENTS, post, (local uint*)STATE);
}

// Multiplies the weights by STATE, and gives this item the products of its gates from `first_gate` on.
FUNCTION void multiply(PARAMETERS, int unit, int first_gate, Gates* own, local uchar* scratch) {
    const int vector = ITEM % (OWN_ROWS / 4), share = ITEM / (OWN_ROWS / 4);
    if (share < SHARES) {
        float4 sums[TILE_SEQUENCES] = {0};
        _Pragma("unroll 16") for (int turn = 0; turn < CEIL_DIVIDE(HIDDEN, SHARES); ++turn) {
            const int column = turn * SHARES + share;
            if (HIDDEN % SHARES != 0 && column >= HIDDEN) break;
            const float4 four = four_weights(ARGUMENTS, unit - ITEM % UNITS, vector * 4, column, scratch);
            float factors[TILE_SEQUENCES];
            TO_LANES(TILE_SEQUENCES, ((local SEQUENCE_FLOATS*)STATE)[column], factors);
            UNROLL
            for (int i = 0; i < TILE_SEQUENCES; ++i) sums[i] += four * factors[i];
        }
        UNROLL
        for (int i = 0; i < TILE_SEQUENCES; ++i)
            ((local float4*)(PRODUCTS + (share * TILE_SEQUENCES + i) * OWN_ROWS))[vector] = sums[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM >= UNITS * TILE_SEQUENCES) return;
    UNROLL
    for (int gate = first_gate; gate < GATES; ++gate) {
        own->products[gate] = 0;
        UNROLL
        for (int other = 0; other < SHARES; ++other)
            own->products[gate] +=
                PRODUCTS[(other * TILE_SEQUENCES + ITEM / UNITS) * OWN_ROWS + gate * UNITS + ITEM % UNITS];
    }
}

FUNCTION void run_sequences(PARAMETERS, index_t first_sequence, int unit, Post* post, local uchar* scratch) {
    const index_t sequence = first_sequence + ITEM / UNITS;
    const bool is_real = HAS_CELL(unit) && sequence < SEQUENCES;
    const index_t length = is_real ? length_of(ARGUMENTS, sequence) : 0;
    const index_t longest = longest_from(ARGUMENTS, first_sequence);

    float2 state = is_real ? begin_unit(ARGUMENTS, sequence, unit) : 0;
    NO_UNROLL
    for (index_t count = 0; count < longest; ++count) {
        const index_t step = REVERSE ? length - 1 - count : count;
        Gates own = {0};
        if (count < length) read_given(ARGUMENTS, step, sequence, unit, &own);
        exchange(ARGUMENTS, post, unit, state.x, scratch);
        multiply(ARGUMENTS, unit, 0, &own, scratch);
#if RESETS_BEFORE
        exchange(ARGUMENTS, post, unit, reset_gate(&own) * state.x, scratch);
        multiply(ARGUMENTS, unit, 2, &own, scratch);
#endif
        if (count < length) {
            state = next_state(ARGUMENTS, unit, &own, state);
            store_state(ARGUMENTS, step, sequence, unit, state);
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int team = tile / TEAM_GROUPS, first_unit = tile % TEAM_GROUPS * UNITS,
              unit = first_unit + ITEM % UNITS;
    if (HOLDS_WEIGHTS) load_weights(ARGUMENTS, first_unit, scratch);
    AWAIT_INPUTS();

    Post post = open_post(ARGUMENTS, tile);
    NO_UNROLL
    for (index_t block = team; block * TILE_SEQUENCES < SEQUENCES; block += TEAMS)
        run_sequences(ARGUMENTS, block * TILE_SEQUENCES, unit, &post, scratch);
    close_post(ARGUMENTS, tile, post);
}
