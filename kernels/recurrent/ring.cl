// A team's products as the tiles of a contraction, for more state than a group can hold. A tile's rows are
// the sequences, and its columns the group's rows of the weights. K tiles of the state pass through a ring of
// STAGES in local memory, AHEAD of the multiplication, of which K_TILES_UNDER_WAY may be unfinished after a
// turn. So do those of the weights, unless it HOLDS_WEIGHTS. The products then take the ring's place.
//
// The team's words are a count of the groups that have sent their outputs, and two states, which are used in
// turn and lie as in the ring. Follows team.cl, tile.cl, and wgmma.cl or mma_sync.cl of tensor_core/.

#define K_TILE (8 * CHUNK)
#define K_TILES CEIL_DIVIDE(HIDDEN, K_TILE)
#define LEFT_BYTES (TILE_ROWS * 128)
#define RIGHT_BYTES (TILE_COLUMNS * 128)
#define SENT_STATE(member)                                                                                   \
    ((global uchar*)((member)->words + 32) + (member)->number % 2 * K_TILES * LEFT_BYTES)

#define RING (scratch + HOLDS_WEIGHTS * K_TILES * RIGHT_BYTES)
#define LEFT_OF(stage) (RING + (stage) * (LEFT_BYTES + !HOLDS_WEIGHTS * RIGHT_BYTES))
#define RIGHT_OF(stage, k_tile)                                                                              \
    (HOLDS_WEIGHTS ? scratch + (k_tile) * RIGHT_BYTES : LEFT_OF(stage) + LEFT_BYTES)
#define NEXT(stage) ((stage) + 1 == STAGES ? 0 : (stage) + 1)

#define SHARES 1
#define PITCH (OWN_ROWS + 8)
#define PRODUCTS ((local float*)RING)

// Eight items copy a row of the weights.
#define COPIES CEIL_DIVIDE(OWN_ROWS * 8, ITEMS)
#define COPIED_ROW(i) ((i) * ITEMS / 8 + ITEM / 8)

// Where those rows begin.
typedef struct {
    index_t rows[COPIES];
} Held;

// Rows that are no whole chunks are copied at once, and only if it HOLDS_WEIGHTS.
FUNCTION void copy_weights(PARAMETERS, const Held* held, int k_tile, local uchar* right) {
    const int column = k_tile * K_TILE + ITEM % 8 * CHUNK;
    UNROLL
    for (int i = 0; i < COPIES; ++i) {
        local uchar* to = right + SWIZZLED(COPIED_ROW(i), ITEM % 8);
        if (COPIED_ROW(i) >= OWN_ROWS) break;
        if (HIDDEN % CHUNK == 0)
            copy_chunk(to, weights + (held->rows[i] + column), HIDDEN % K_TILE == 0 || column < HIDDEN);
        else
            *(local uint4*)to = read_chunk(ARGUMENTS, held->rows[i], column);
    }
}

FUNCTION void copy_state(global const uchar* state, int k_tile, local uchar* left) {
    UNROLL
    for (int i = 0; i < LEFT_BYTES / 16 / ITEMS; ++i) {
        const int byte = (i * ITEMS + ITEM) * 16;
        copy_chunk(left + byte, state + (k_tile * LEFT_BYTES + byte), true);
    }
}

FUNCTION void hold_weights(PARAMETERS, const Member* member, Held* held, local uchar* scratch) {
    UNROLL
    for (int i = 0; i < COPIES; ++i) held->rows[i] = own_row_at(ARGUMENTS, member, COPIED_ROW(i));
    if (!HOLDS_WEIGHTS) return;
    NO_UNROLL
    for (int k_tile = 0; k_tile < K_TILES; ++k_tile)
        copy_weights(ARGUMENTS, held, k_tile, RIGHT_OF(0, k_tile));
    commit_copies();
    AWAIT_COPIES(0);
}

// Columns beyond the last unit are never written, and so stay 0.
FUNCTION void send_outputs(const Member* member, const float* outputs, local uchar* scratch) {
    const int unit = ITEMS_UNIT(member);
    global uchar* k_tile = SENT_STATE(member) + unit / K_TILE * LEFT_BYTES;
    FOR_CELLS(cell) {
        global WEIGHTS_TYPE* chunk = (global WEIGHTS_TYPE*)(k_tile + SWIZZLED(SEAT(cell), unit / CHUNK % 8));
        if (unit < HIDDEN) STORE(WEIGHTS_TYPE, 1, chunk + unit % CHUNK, outputs[cell]);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(member->words) : "memory");
}

// Ends an exchange. The count may wrap around.
FUNCTION void await_team(PARAMETERS, Member* member) {
    const uint awaited = member->number++ * TEAM_GROUPS;
    for (int looks = 1; ITEM == 0; ++looks) {
        uint count;
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(member->words) : "memory");
        if (as_int(count - awaited) >= 0 || gives_up(ARGUMENTS, looks)) break;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

FUNCTION void find_products(PARAMETERS, Member* member, const Held* held, local uchar* scratch) {
    global const uchar* state = SENT_STATE(member);
    NO_UNROLL
    for (int stage = 0; stage < AHEAD && !HOLDS_WEIGHTS; ++stage)
        copy_weights(ARGUMENTS, held, stage, RIGHT_OF(stage, stage));
    await_team(ARGUMENTS, member);
    NO_UNROLL
    for (int stage = 0; stage < AHEAD; ++stage) {
        copy_state(state, stage, LEFT_OF(stage));
        commit_copies();
    }

    float sums[BANDS][BAND_SUMS] = {0};
    int reading = 0, writing = AHEAD;
    NO_UNROLL
    for (int k_tile = 0; k_tile < K_TILES; ++k_tile, reading = NEXT(reading), writing = NEXT(writing)) {
        AWAIT_COPIES(AHEAD - 1);
        PUBLISH_COPIES();
        barrier(CLK_LOCAL_MEM_FENCE);
        if (K_TILES_UNDER_WAY > 0) multiply(sums, LEFT_OF(reading), RIGHT_OF(reading, k_tile), 4);
        if (k_tile + AHEAD < K_TILES) {
            copy_state(state, k_tile + AHEAD, LEFT_OF(writing));
            if (!HOLDS_WEIGHTS) copy_weights(ARGUMENTS, held, k_tile + AHEAD, RIGHT_OF(writing, 0));
        }
        commit_copies();
        if (K_TILES_UNDER_WAY == 0) multiply(sums, LEFT_OF(reading), RIGHT_OF(reading, k_tile), 4);
        AWAIT_MULTIPLIES(K_TILES_UNDER_WAY);
    }
    COLLECT_SUMS(sums);

    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0; i < BANDS * BAND_SUMS; i += 2) {
        const int band = i / BAND_SUMS, sum = i % BAND_SUMS;
        const int seat = BAND_ROW(band) + LANE / 4 + sum / 2 % 2 * 8,
                  row = WARP_COLUMN + sum / 4 * 8 + LANE % 4 * 2;
        *(local float2*)(PRODUCTS + seat * PITCH + row) = (float2)(sums[band][sum], sums[band][sum + 1]);
    }
}
