// Runs a recurrent cell on TEAMS of groups that wait for each other. A team takes TILE_SEQUENCES sequences at
// a time. Each of its groups keeps the weights of UNITS units in local memory, and an item the state of one
// of those units in one sequence. UNITS is a multiple of 4.
//
// After a step the groups exchange their outputs through mailboxes in `counters`. A letter is a value and the
// number of the exchange in one word, so it needs no fence and takes one trip through the cache. Two sets of
// boxes suffice, since nobody can be two exchanges ahead. The numbers go on from launch to launch.
// Follows cell.cl.

#define TEAM_GROUPS CEIL_DIVIDE(HIDDEN, UNITS)
#define OWN_ROWS (GATES * UNITS)
#define SHARES (ITEMS / (OWN_ROWS / 4))
#define LETTERS (HIDDEN * TILE_SEQUENCES)
#define SEQUENCE_FLOATS FLOATS(TILE_SEQUENCES)

// Local memory holds products [share][sequence][row], the state [unit][sequence] and weights [column][row].
#define PRODUCTS ((local float*)scratch)
#define STATE (PRODUCTS + ITEMS * TILE_SEQUENCES * 4)
#define OWN_WEIGHTS ((local WEIGHTS_TYPE*)(STATE + CEIL_DIVIDE(LETTERS, 4) * 4))

#define LETTERS_AT_ONCE (LETTERS < 16 * ITEMS ? CEIL_DIVIDE(LETTERS, ITEMS) : 16)
// Each takes a few hundred cycles.
#define MOST_LOOKS (PATIENCE_CYCLES / 1000)

typedef struct {
    global volatile ulong* boxes;
    uint number;
    // This item's box, or -1.
    int own;
} Post;

FUNCTION void load_weights(PARAMETERS, int first_unit, local uchar* scratch) {
    _Pragma("unroll 16") for (int place = ITEM; place < HIDDEN * OWN_ROWS; place += ITEMS) {
        const int row = place % OWN_ROWS / UNITS * HIDDEN + min(first_unit + place % UNITS, HIDDEN - 1);
        OWN_WEIGHTS[place] = weights[WEIGHTS_AT(row, place / OWN_ROWS)];
    }
}

// Sends this item's value, and brings those of the whole team into STATE.
FUNCTION void exchange(PARAMETERS, Post* post, float value, local uchar* scratch) {
    const uint number = ++post->number;
    global volatile ulong* boxes = post->boxes + number % 2 * LETTERS;
    if (post->own >= 0) boxes[post->own] = upsample(number, as_uint(value));
    NO_UNROLL
    for (int box = ITEM; box < LETTERS; box += LETTERS_AT_ONCE * ITEMS) {
        ulong letters[LETTERS_AT_ONCE];
        NO_UNROLL
        for (int looks = 1;; ++looks) {
            bool has_all = true;
            UNROLL
            for (int i = 0; i < LETTERS_AT_ONCE; ++i) letters[i] = boxes[min(box + i * ITEMS, LETTERS - 1)];
            UNROLL
            for (int i = 0; i < LETTERS_AT_ONCE; ++i) has_all &= letters[i] >> 32 == number;
            if (has_all) break;
            // Once one group has given up, the others follow soon.
            if (looks % 1024 == 0 && (looks > MOST_LOOKS || *(global volatile uint*)fault)) {
                *fault = 1;
                break;
            }
        }
        UNROLL
        for (int i = 0; i < LETTERS_AT_ONCE; ++i)
            if (box + i * ITEMS < LETTERS) STATE[box + i * ITEMS] = as_float((uint)letters[i]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Multiplies the weights by STATE, and gives this item the products of its gates from `first_gate` on.
FUNCTION void multiply(int first_gate, Gates* own, local uchar* scratch) {
    const int vector = ITEM % (OWN_ROWS / 4), share = ITEM / (OWN_ROWS / 4);
    if (share < SHARES) {
        float4 sums[TILE_SEQUENCES] = {0};
        _Pragma("unroll 16") for (int turn = 0; turn < CEIL_DIVIDE(HIDDEN, SHARES); ++turn) {
            const int column = turn * SHARES + share;
            if (HIDDEN % SHARES != 0 && column >= HIDDEN) break;
            const float4 four = WIDEN(
                WEIGHTS_TYPE, 4, ((local VECTOR(WEIGHTS_TYPE, 4)*)(OWN_WEIGHTS + column * OWN_ROWS))[vector]);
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
    const bool is_real = post->own >= 0 && sequence < SEQUENCES;
    const index_t length = is_real ? length_of(ARGUMENTS, sequence) : 0;
    index_t longest = 0;
    for (int i = 0; i < TILE_SEQUENCES; ++i)
        longest = max(longest, length_of(ARGUMENTS, min(first_sequence + i, (index_t)SEQUENCES - 1)));

    float2 state = is_real ? begin_unit(ARGUMENTS, sequence, unit) : 0;
    NO_UNROLL
    for (index_t count = 0; count < longest; ++count) {
        const index_t step = REVERSE ? length - 1 - count : count;
        Gates own = {0};
        if (count < length) read_given(ARGUMENTS, step, sequence, unit, &own);
        exchange(ARGUMENTS, post, state.x, scratch);
        multiply(0, &own, scratch);
#if RESETS_BEFORE
        exchange(ARGUMENTS, post, reset_gate(&own) * state.x, scratch);
        multiply(2, &own, scratch);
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
    load_weights(ARGUMENTS, first_unit, scratch);
    AWAIT_INPUTS();

    global uint* last_number = counters + TEAMS * 4 * LETTERS + tile;
    Post post = {(global ulong*)counters + team * 2 * LETTERS, *last_number,
                 ITEM < UNITS * TILE_SEQUENCES && unit < HIDDEN ? unit * TILE_SEQUENCES + ITEM / UNITS : -1};
    NO_UNROLL
    for (index_t block = team; block * TILE_SEQUENCES < SEQUENCES; block += TEAMS)
        run_sequences(ARGUMENTS, block * TILE_SEQUENCES, unit, &post, scratch);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) *last_number = post.number;
}
