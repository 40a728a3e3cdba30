// Draws one position from each row of `logits`, which has BLOCKS blocks of BLOCK, aligned for runs of RUN,
// and whose largest in each block is in `peaks`. A group takes a row, and each of its items some neighbouring
// blocks.
//
// Top-k and top-p each keep the logits above some floor, which bisection finds. So nothing is sorted, and a
// block whose peak is below the floor is never read.

#define OWN_BLOCKS CEIL_DIVIDE(BLOCKS, ITEMS)
#define FOR_OWN_BLOCKS(block)                                                                                \
    for (int block = ITEM * OWN_BLOCKS; block < min((ITEM + 1) * OWN_BLOCKS, BLOCKS); ++block)
#define SHARES ((local float2*)scratch)
// In temperatures below the peak. All that lies lower has a probability below 1e-7, in a vocabulary of a
// million.
#define NEGLIGIBLE 30
#define MOST_BISECTIONS 48

typedef struct {
    index_t row;
    float peak, temperature;
} Row;

FUNCTION float weight_of(Row row, float logit) {
    return logit == row.peak ? 1 : native_exp((logit - row.peak) / row.temperature);
}

// Puts each item's value into SHARES.
FUNCTION void share(float2 value, local uchar* scratch) {
#if ITEMS > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    SHARES[ITEM] = value;
#if ITEMS > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// The number and the weight of the item's logits above a floor. `last` becomes the last of them that has at
// most `limit` of that weight before it.
FUNCTION float2 tally_own(PARAMETERS, Row row, float floor, float limit, int* last) {
    float2 tally = 0;
    FOR_OWN_BLOCKS(block) {
        if (READ_PEAKS(PEAKS_AT(row.row, block)) <= floor || tally.y > limit) continue;
        float values[BLOCK];
        UNROLL
        for (int i = 0; i < BLOCK; i += RUN)
            TO_LANES(RUN, LOAD(LOGITS_TYPE, RUN, logits + LOGITS_AT(row.row, block * BLOCK + i)), values + i);
        UNROLL
        for (int i = 0; i < BLOCK; ++i) {
            if (values[i] > floor && tally.y <= limit) *last = block * BLOCK + i;
            tally += values[i] > floor ? (float2)(1, weight_of(row, values[i])) : 0;
        }
    }
    return tally;
}

// The same of the whole row. It leaves each item's in SHARES.
FUNCTION float2 tally_row(PARAMETERS, Row row, float floor, local uchar* scratch) {
    int last;
    share(tally_own(ARGUMENTS, row, floor, INFINITY, &last), scratch);
    float2 total = 0;
    for (int item = 0; item < ITEMS; ++item) total += SHARES[item];
    return total;
}

// Raises a floor for as long as the logits above it have the wanted number and weight.
FUNCTION float raise_floor(PARAMETERS, Row row, float low, float2 wanted, local uchar* scratch) {
    float high = row.peak, above_low = INFINITY, above_high = 0;
    for (int turn = 0; turn < MOST_BISECTIONS && above_low - above_high > 1; ++turn) {
        // High floors are the cheap ones to try.
        const float middle = high - (high - low) * (isinf(above_low) ? 0.25f : 0.5f);
        if (middle <= low || middle >= high) break;
        const float2 tally = tally_row(ARGUMENTS, row, middle, scratch);
        if (tally.x >= wanted.x && tally.y >= wanted.y)
            low = middle, above_low = tally.x;
        else
            high = middle, above_high = tally.x;
    }
    return low;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    Row row = {tile, -INFINITY, fmax(READ_SETTINGS(SETTINGS_AT(tile, 0)), 0.0f)};
    const bool draws = row.temperature > 0;
    const float top_k = READ_SETTINGS(SETTINGS_AT(tile, 1)), top_p = READ_SETTINGS(SETTINGS_AT(tile, 2));
    const float chance = draws ? READ_SETTINGS(SETTINGS_AT(tile, 3)) : 0;
    FOR_OWN_BLOCKS(block) row.peak = LARGER(READ_PEAKS(PEAKS_AT(tile, block)), row.peak);
    share((float2)row.peak, scratch);
    for (int item = 0; item < ITEMS; ++item) row.peak = LARGER(SHARES[item].x, row.peak);

    float floor = fmax(nextafter(row.peak - NEGLIGIBLE * row.temperature, -INFINITY), -FLT_MAX / 2);
    float2 total;
    // The cuts to top-k and to top-p, as far as they are asked for, and then none.
    NO_UNROLL
    for (int cut = 0; cut < 3; ++cut) {
        if (cut < 2 && !(draws && (cut == 0 ? top_k > 0 : top_p < 1))) continue;
        if (cut > 0) total = tally_row(ARGUMENTS, row, floor, scratch);
        if (cut < 2)
            floor = raise_floor(ARGUMENTS, row, floor,
                                cut == 0 ? (float2)(top_k, 0) : (float2)(1, top_p * total.y), scratch);
    }

    int owner = 0, drawn = -1;
    float rest = chance * total.y, limit = 0;
    for (int item = 0; item < ITEMS; rest -= SHARES[item++].y)
        if (SHARES[item].x > 0 && rest >= 0) owner = item, limit = rest;
    if (ITEM != owner) return;
    if (isfinite(row.peak)) tally_own(ARGUMENTS, row, floor, limit, &drawn);
    store_result(ARGUMENTS, 0, 0, tile, drawn);
}
