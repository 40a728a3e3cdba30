// Takes the place of results.cl where a norm of the rows follows the product's epilogue. If it KEEPS_MIDDLE,
// the product is stored too. The norm has EPSILON, and CENTERS unless it is an RMS norm.
//
// A row lies across the tiles of a team of TEAM_GROUPS neighbouring groups, whose warps tell each other its
// moments. Their mailboxes begin at FIRST_MAILBOX in `counters`. Follows patience.cl and operands.cl.

// A letter is a row's mean and variance in one word, so it needs no fence. The variance's sign tells it from
// the last letter in that box. Two sets of boxes suffice, since nobody can be two exchanges ahead.
typedef struct {
    ulong boxes[2][HALVES][8];
    // Goes on from launch to launch.
    uint exchanges, unused[7];
} Mailbox;

#define MAILBOX(group) ((global volatile Mailbox*)(counters + FIRST_MAILBOX) + (group) * 8 + WARP)
#define BOX(group, exchange, part) MAILBOX(group)->boxes[(exchange) % 2][part][LANE / 4]
#define STAMP(exchange) (~(exchange) / 2 << 31)

// The four lanes of a row share out the team's letters.
#define LETTERS CEIL_DIVIDE(TEAM_GROUPS, 4)
#define SENDER(letter) ((letter) * 4 + LANE % 4)
#define FOR_LETTERS(letter)                                                                                  \
    UNROLL                                                                                                   \
    for (int letter = 0; letter < LETTERS; ++letter)                                                         \
        if (SENDER(letter) < TEAM_GROUPS)

// One of a lane's values in a row.
#define ROW_VALUE(sums, part, i) sums[(part) / 2][(i) / 2 * 4 + (part) % 2 * 2 + (i) % 2]

typedef struct {
    float mean, variance;
} Moments;

FUNCTION uint first_exchange(PARAMETERS, index_t group) {
    return TEAM_GROUPS > 1 ? MAILBOX(group)->exchanges : 0;
}

FUNCTION float sum_over_row(float held) {
    held += from_lane_at(held, 1);
    return held + from_lane_at(held, 2);
}

// Puts the product's results, rounded as they would be stored, in the place of its sums.
FUNCTION void finish_half(float sums[][BAND_SUMS], int part, const TileOperands* operands) {
    UNROLL
    for (int block = 0; block < BLOCKS; ++block) {
        const float8 produced = block_results(sums[part / 2], part % 2, block);
        float results[8];
        TO_LANES(8, WIDEN(PRODUCT_TYPE, 8, finish_product(produced, operands->blocks[part][block])), results);
        UNROLL
        for (int i = 0; i < 8; ++i) ROW_VALUE(sums, part, block * 8 + i) = results[i];
    }
}

FUNCTION Moments moments_in_tile(float sums[][BAND_SUMS], int part) {
    float total = 0, squares = 0;
    UNROLL
    for (int i = 0; i < BLOCKS * 8; ++i) total += ROW_VALUE(sums, part, i);
    const float mean = CENTERS ? sum_over_row(total) * (1.0f / TILE_COLUMNS) : 0;
    UNROLL
    for (int i = 0; i < BLOCKS * 8; ++i) {
        const float deviation = ROW_VALUE(sums, part, i) - mean;
        squares += deviation * deviation;
    }
    const Moments moments = {mean, sum_over_row(squares) * (1.0f / TILE_COLUMNS)};
    return moments;
}

FUNCTION void send_moments(PARAMETERS, index_t group, uint exchange, int part, Moments moments) {
    const uint stamped = (as_uint(moments.variance) & INT_MAX) | STAMP(exchange);
    if (LANE % 4 == 0) BOX(group, exchange, part) = upsample(stamped, as_uint(moments.mean));
}

// Ends an exchange, and gives the moments of whole rows.
FUNCTION void collect_moments(PARAMETERS, index_t group, uint exchange, Moments* moments) {
    const index_t first = (uindex_t)group / TEAM_GROUPS * TEAM_GROUPS;
    uint2 letters[HALVES][LETTERS];
    NO_UNROLL
    for (int looks = 1;; ++looks) {
        uint differences = 0;
        UNROLL
        for (int part = 0; part < HALVES; ++part)
            FOR_LETTERS (letter) {
                letters[part][letter] = as_uint2(BOX(first + SENDER(letter), exchange, part));
                differences |= letters[part][letter].y ^ STAMP(exchange);
            }
        // If lanes left one by one, the assembler would have each wgmma wait for the one before.
        if (lanes_with(differences >> 31 != 0 && !gives_up(ARGUMENTS, looks)) == 0) break;
    }
    if (LANE == 0) MAILBOX(group)->exchanges = exchange + 1;

    UNROLL
    for (int part = 0; part < HALVES; ++part) {
        float means = 0, variances = 0;
        FOR_LETTERS (letter) means += as_float(letters[part][letter].x);
        moments[part].mean = sum_over_row(means) * (1.0f / TEAM_GROUPS);
        FOR_LETTERS (letter) {
            const float2 piece = as_float2(letters[part][letter]);
            variances += fabs(piece.y) + (piece.x - moments[part].mean) * (piece.x - moments[part].mean);
        }
        moments[part].variance = sum_over_row(variances) * (1.0f / TEAM_GROUPS);
    }
}

// clang-format off
#define FOR_BLOCKS(part, block, corner)                                                                      \
    UNROLL                                                                                                   \
    for (int part = 0; part < HALVES; ++part)                                                                \
        if (ROWS_FIT || RESULT_ROW(corner, part) < ROWS)                                                     \
            UNROLL                                                                                           \
            for (int block = 0; block < BLOCKS; ++block)
// clang-format on

FUNCTION void store_normalized_tile(PARAMETERS, index_t group, uint exchange, Corner corner,
                                    float sums[][BAND_SUMS], TileOperands* operands) {
    Moments moments[HALVES];
    UNROLL
    for (int part = 0; part < HALVES; ++part) {
        if (part + FETCH_AHEAD < HALVES) fetch_half(ARGUMENTS, corner, part + FETCH_AHEAD, operands);
        finish_half(sums, part, operands);
        moments[part] = moments_in_tile(sums, part);
        if (TEAM_GROUPS > 1) send_moments(ARGUMENTS, group, exchange, part, moments[part]);
    }
#if KEEPS_MIDDLE
    FOR_BLOCKS (part, block, corner) {
        const index_t row = RESULT_ROW(corner, part), column = corner.first_column + BLOCK_COLUMN(block);
        STORE(MIDDLE_TYPE, 8, middle + MIDDLE_AT(0, row, column),
              block_results(sums[part / 2], part % 2, block));
    }
#endif
    if (TEAM_GROUPS > 1) collect_moments(ARGUMENTS, group, exchange, moments);
    FOR_BLOCKS (part, block, corner) {
        const float8 deviations = block_results(sums[part / 2], part % 2, block) - moments[part].mean;
        store_result(ARGUMENTS, 0, RESULT_ROW(corner, part), corner.first_column + BLOCK_COLUMN(block),
                     deviations * rsqrt(moments[part].variance + EPSILON));
    }
}
