// What teams.cl does, for many sequences and on tensor cores. A warp keeps the states of 8 units in 16
// sequences, which lie in its lanes as the sums of a multiplication do. Two neighbouring units' outputs,
// rounded to HALF, make a letter. Warps beyond those only help to collect. Follows post.cl and
// warp_halves.cl.

#define SLICES CEIL_DIVIDE(HIDDEN, 16)
#define WARPS_ACROSS (UNITS / 8)

// Local memory holds fragments as the lanes load them: the state's [16 sequences][slice][lane], and then the
// weights' [8 units][slice][gate][lane].
#define STATE ((local uint4*)scratch)
#define OWN_WEIGHTS ((local uint2*)(STATE + LETTERS / 4))

// A lane has four cells.
#define FOR_CELLS(cell)                                                                                      \
    UNROLL                                                                                                   \
    for (int cell = 0; cell < 4; ++cell)
#define UNIT_OF(cell) (place.first_unit + LANE % 4 * 2 + (cell) % 2)
#define SEQUENCE_OF(cell) (first_sequence + place.down * 16 + LANE / 4 + (cell) / 2 * 8)
#define STEP_OF(cell) (REVERSE ? ends[cell] - 1 - count : count)

// Of a warp.
typedef struct {
    int down, across, first_unit;
    bool has_cells;
} Place;

// Zeros fill up the last slice.
FUNCTION void load_weights(PARAMETERS, int first_unit, local uchar* scratch) {
    _Pragma("unroll 8") for (int pair = ITEM; pair < SLICES * 8 * GATES * UNITS; pair += ITEMS) {
        const int unit = pair % UNITS, gate = pair / UNITS % GATES, column = pair / UNITS / GATES * 2;
        const int row = gate * HIDDEN + min(first_unit + unit, HIDDEN - 1);
        const float first = READ_WEIGHTS(WEIGHTS_AT(row, min(column, HIDDEN - 1)));
        const float second = READ_WEIGHTS(WEIGHTS_AT(row, min(column + 1, HIDDEN - 1)));
        const int fragment = (unit / 8 * SLICES + column / 16) * GATES + gate;
        local uint* lane = (local uint*)(OWN_WEIGHTS + fragment * 32 + unit % 8 * 4 + column / 2 % 4);
        lane[column / 8 % 2] = pair_of(column < HIDDEN ? first : 0, column + 1 < HIDDEN ? second : 0);
    }
}

// A gate's weights for the warp's units and one slice.
FUNCTION uint2 right_of(PARAMETERS, Place place, int slice, int gate, local uchar* scratch) {
#if HOLDS_WEIGHTS
    return OWN_WEIGHTS[((place.across * SLICES + slice) * GATES + gate) * 32 + LANE];
#else
    // HIDDEN is a multiple of 16. In memory, neighbouring units lie side by side, and not columns.
    uint pairs[2];
    UNROLL
    for (int i = 0; i < 2; ++i) {
        const index_t at = WEIGHTS_AT(gate * HIDDEN + UNIT_OF(0), slice * 16 + i * 8 + LANE / 4);
        asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;"
            : "=r"(pairs[i])
            : "r"(*(global const uint*)(weights + at)));
    }
    return (uint2)(pairs[0], pairs[1]);
#endif
}

// Brings the `values` of all the team's cells into STATE. A team of one group needs no post.
FUNCTION void exchange(PARAMETERS, Post* post, Place place, const float* values, local uchar* scratch) {
    const int box =
        ((place.down * SLICES + place.first_unit / 16) * 32 + LANE) * 4 + place.first_unit / 8 % 2 * 2;
    const uint2 pairs = (uint2)(pair_of(values[0], values[1]), pair_of(values[2], values[3]));
    if (TEAM_GROUPS > 1 && place.has_cells) {
        send(post, box, pairs.x);
        send(post, box + 1, pairs.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);  // Other warps may still multiply the last state.
#if TEAM_GROUPS > 1
    collect(ARGUMENTS, post, (local uint*)STATE);
#else
    if (place.has_cells) ((local uint2*)STATE)[box / 2] = pairs;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Gives each cell the products of its gates from `begin` up to `end`.
FUNCTION void multiply(PARAMETERS, Place place, int begin, int end, Gates* own, local uchar* scratch) {
    if (!place.has_cells) return;
    local const uint4* lefts = STATE + place.down * SLICES * 32 + LANE;
    float sums[GATES][4] = {0};
    _Pragma("unroll 8") for (int slice = 0; slice < SLICES; ++slice) {
        const uint4 left = lefts[slice * 32];
        UNROLL
        for (int gate = begin; gate < end; ++gate) {
            const uint2 right = right_of(ARGUMENTS, place, slice, gate, scratch);
            multiply_halves(sums[gate], left, right.x, right.y);
        }
    }
    UNROLL
    for (int gate = begin; gate < end; ++gate) FOR_CELLS(cell) own[cell].products[gate] = sums[gate][cell];
}

// Cells beyond the last unit or sequence take no step, and so stay 0.
FUNCTION void run_sequences(PARAMETERS, index_t first_sequence, Place place, Post* post,
                            local uchar* scratch) {
    index_t ends[4];
    float2 states[4];
    FOR_CELLS(cell) {
        const bool is_real = place.has_cells && UNIT_OF(cell) < HIDDEN && SEQUENCE_OF(cell) < SEQUENCES;
        ends[cell] = is_real ? length_of(ARGUMENTS, SEQUENCE_OF(cell)) : 0;
        states[cell] = is_real ? begin_unit(ARGUMENTS, SEQUENCE_OF(cell), UNIT_OF(cell)) : 0;
    }

    const index_t longest = longest_from(ARGUMENTS, first_sequence);
    NO_UNROLL
    for (index_t count = 0; count < longest; ++count) {
        Gates own[4] = {0};
        float values[4];
        // Without branches, all these loads are under way together.
        FOR_CELLS(cell) {
            read_given(ARGUMENTS, count < ends[cell] ? STEP_OF(cell) : 0,
                       ends[cell] > 0 ? SEQUENCE_OF(cell) : 0, ends[cell] > 0 ? UNIT_OF(cell) : 0,
                       own + cell);
            values[cell] = states[cell].x;
        }
        exchange(ARGUMENTS, post, place, values, scratch);
        multiply(ARGUMENTS, place, 0, RESETS_BEFORE ? 2 : GATES, own, scratch);
#if RESETS_BEFORE
        FOR_CELLS(cell) values[cell] = count < ends[cell] ? reset_gate(own + cell) * states[cell].x : 0;
        exchange(ARGUMENTS, post, place, values, scratch);
        multiply(ARGUMENTS, place, 2, GATES, own, scratch);
#endif
        if (!place.has_cells) continue;
        FOR_CELLS(cell) {
            const float2 next =
                next_state(ARGUMENTS, min(UNIT_OF(cell), HIDDEN - 1), own + cell, states[cell]);
            states[cell] = count < ends[cell] ? next : states[cell];
        }
        FOR_CELLS(cell) {
            if (count < ends[cell])
                store_state(ARGUMENTS, STEP_OF(cell), SEQUENCE_OF(cell), UNIT_OF(cell), states[cell]);
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int first_unit = tile % TEAM_GROUPS * UNITS;
    if (HOLDS_WEIGHTS) load_weights(ARGUMENTS, first_unit, scratch);
    AWAIT_INPUTS();

    Place place = {WARP / WARPS_ACROSS, WARP % WARPS_ACROSS, first_unit + WARP % WARPS_ACROSS * 8};
    place.has_cells = place.down < TILE_SEQUENCES / 16 && place.first_unit < SLICES * 16;
    Post post = open_post(ARGUMENTS, tile);
    NO_UNROLL
    for (index_t block = tile / TEAM_GROUPS; block * TILE_SEQUENCES < SEQUENCES; block += TEAMS)
        run_sequences(ARGUMENTS, block * TILE_SEQUENCES, place, &post, scratch);
    close_post(ARGUMENTS, tile, post);
}
