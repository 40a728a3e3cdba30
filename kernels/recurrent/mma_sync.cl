// A team's products on tensor cores, with the whole state in local memory. Two neighbouring units' outputs,
// rounded to HALF, make a letter. The weights are the left operand, so that 8 sequences fill an instruction.
//
// A warp takes BANDS bands of 16 rows, and one of SHARES of the columns, in TURNS of 32. It keeps its first
// KEPT fragments, each a band in one turn, in registers, and the others in local memory. A lane takes eight
// neighbouring columns of both operands, since their order within a turn does not matter. Follows post.cl and
// warp_halves.cl.

#define BLOCKS CEIL_DIVIDE(TILE_SEQUENCES, 8)
#define SHARE (WARP % SHARES)
#define BAND_ROW(band) ((WARP / SHARES * BANDS + (band)) * 16 + LANE / 4)
// Which eight columns the lane takes in a turn.
#define LANES_CHUNK(turn) (((turn) * SHARES + SHARE) * 4 + LANE % 4)

// Local memory holds the state, the products and the weights [fragment][half][item]. The state is
// [8 units][sequence], with the sequences in an order that avoids bank conflicts, as PITCH does.
#define STATE ((local uint4*)scratch)
#define STATE_AT(chunk, seat) ((chunk) * TILE_SEQUENCES + ((seat) ^ (chunk) % 4 * 2) % TILE_SEQUENCES)
#define STATE_CHUNKS (TURNS * SHARES * 4 * TILE_SEQUENCES)
#define PITCH (ITEMS / 32 / SHARES * BANDS * 16 + 4)
#define PRODUCTS ((local float*)(STATE + STATE_CHUNKS))
#define STORED_WEIGHTS(fragment, half)                                                                       \
    ((local uint4*)(PRODUCTS +                                                                               \
                    SHARES * TILE_SEQUENCES * PITCH))[(((fragment) - KEPT) * 2 + (half)) * ITEMS + ITEM]

// C has no empty arrays.
typedef struct {
    uint4 fragments[KEPT + 1][2];
} Held;

FUNCTION void hold_weights(PARAMETERS, const Member* member, Held* held, local uchar* scratch) {
    UNROLL
    for (int fragment = 0; fragment < TURNS * BANDS; ++fragment) {
        const int row = BAND_ROW(fragment % BANDS), column = LANES_CHUNK(fragment / BANDS) * 8;
        const uint4 upper = read_chunk(ARGUMENTS, own_row_at(ARGUMENTS, member, row), column);
        const uint4 lower = read_chunk(ARGUMENTS, own_row_at(ARGUMENTS, member, row + 8), column);
        const uint4 halves[2] = {(uint4)(upper.x, lower.x, upper.y, lower.y),
                                 (uint4)(upper.z, lower.z, upper.w, lower.w)};
        UNROLL
        for (int i = 0; i < 2; ++i)
            if (fragment < KEPT)
                held->fragments[fragment][i] = halves[i];
            else
                STORED_WEIGHTS(fragment, i) = halves[i];
    }
    for (int chunk = LETTERS / 4 + ITEM; chunk < STATE_CHUNKS; chunk += ITEMS) STATE[chunk] = 0;
}

FUNCTION void send_outputs(const Member* member, const float* outputs, local uchar* scratch) {
    const int unit = ITEMS_UNIT(member);
    FOR_CELLS(cell) {
        const uint pair = pair_of(outputs[cell], from_lane_at(outputs[cell], 1));
        const int box = STATE_AT(unit / 8, SEAT(cell)) * 4 + unit / 2 % 4;
        if (unit % 2 == 0 && HAS_SEAT(cell) && box < LETTERS) send(member, box, pair, scratch);
    }
}

FUNCTION void find_products(PARAMETERS, Member* member, const Held* held, local uchar* scratch) {
    collect(ARGUMENTS, member, scratch);
    float sums[BANDS][BLOCKS][4] = {0};
    UNROLL
    for (int turn = 0; turn < TURNS; ++turn) {
        uint4 rights[BLOCKS];
        UNROLL
        for (int block = 0; block < BLOCKS; ++block)
            rights[block] = STATE[STATE_AT(LANES_CHUNK(turn), block * 8 + LANE / 4)];
        UNROLL
        for (int i = 0; i < 2 * BANDS; ++i) {
            const int band = i % BANDS, second = i / BANDS, fragment = turn * BANDS + band;
            const uint4 left =
                fragment < KEPT ? held->fragments[fragment][second] : STORED_WEIGHTS(fragment, second);
            UNROLL
            for (int block = 0; block < BLOCKS; ++block) {
                const uint2 right = second ? rights[block].hi : rights[block].lo;
                multiply_halves(sums[band][block], left, right.x, right.y);
            }
        }
    }
    UNROLL
    for (int i = 0; i < BANDS * BLOCKS * 4; ++i) {
        const int band = i / 4 / BLOCKS, block = i / 4 % BLOCKS, seat = block * 8 + LANE % 4 * 2 + i % 2;
        if (seat < TILE_SEQUENCES)
            PRODUCTS[(SHARE * TILE_SEQUENCES + seat) * PITCH + BAND_ROW(band) + i / 2 % 2 * 8] =
                sums[band][block][i % 4];
    }
}
