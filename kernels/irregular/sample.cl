// Draws one position from each row of `logits`, which has BLOCKS blocks of BLOCK, aligned for runs of RUN,
// and whose largest in each block is in `peaks`. A group takes a row, and each of its items some neighbouring
// blocks.
//
// Top-k and top-p each keep the logits above some floor, which bisection finds. So nothing is sorted, and a
// block whose peak is below the floor is never read.

#define OWN_BLOCKS CEIL_DIVIDE(BLOCKS, ITEMS)
#define OWN_PEAK(row, i) READ_PEAKS(PEAKS_AT(row, min(ITEM* OWN_BLOCKS + (i), BLOCKS - 1)))
#define BLOCKS_AT_ONCE (OWN_BLOCKS < 32 ? OWN_BLOCKS : 32)
#define SHARES ((local float2*)scratch)
// In temperatures below the peak. A million logits that lie lower have a probability of 1e-7 together.
#define NEGLIGIBLE 30
#define MOST_BISECTIONS 48

// The cuts, in their order. A floor that leaves top-k peaks is cheap to find, and leaves top-k logits too.
#define BY_PEAKS 0
#define BY_NUMBER 1
#define BY_WEIGHT 2
#define CUTS 3

typedef struct {
    index_t row;
    // The sharpness turns a logit into a power of two.
    float peak, sharpness;
} Row;

#define WEIGHT_OF(row, logit) FAST_EXP2(((logit) - row.peak) * row.sharpness)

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

// A bit for each of some of the item's blocks, which says whether it reaches above a floor.
FUNCTION uint blocks_above(PARAMETERS, Row row, int first, float floor) {
    uint bits = 0;
    UNROLL
    for (int i = 0; i < BLOCKS_AT_ONCE; ++i) {
        const bool exists = first + i < OWN_BLOCKS && ITEM * OWN_BLOCKS + first + i < BLOCKS;
        bits |= (uint)(exists & (OWN_PEAK(row.row, first + i) > floor)) << i;
    }
    return bits;
}

FUNCTION int first_block(int first, uint bits) { return ITEM * OWN_BLOCKS + first + 31 - clz(bits & -bits); }

// The number and the weight of a block's logits above a floor.
FUNCTION float2 tally_block(PARAMETERS, Row row, int block, float floor) {
    float values[BLOCK];
    UNROLL
    for (int i = 0; i < BLOCK; i += RUN)
        TO_LANES(RUN, LOAD(LOGITS_TYPE, RUN, logits + LOGITS_AT(row.row, block * BLOCK + i)), values + i);
    float2 tally = 0;
    UNROLL
    for (int i = 0; i < BLOCK; ++i) {
        const float weight = WEIGHT_OF(row, values[i]);
        if (values[i] > floor) tally += (float2)(1, weight);
    }
    return tally;
}

// The same of the whole row, or the number of its peaks. It leaves each item's part in SHARES.
FUNCTION float2 tally_row(PARAMETERS, Row row, float floor, bool only_peaks, local uchar* scratch) {
    float2 own = 0, total = 0;
    for (int first = 0; first < OWN_BLOCKS; first += BLOCKS_AT_ONCE) {
        uint bits = blocks_above(ARGUMENTS, row, first, floor);
        if (only_peaks) own.x += popcount(bits);
        for (; bits != 0 && !only_peaks; bits &= bits - 1)
            own += tally_block(ARGUMENTS, row, first_block(first, bits), floor);
    }
    share(own, scratch);
    for (int item = 0; item < ITEMS; ++item) total += SHARES[item];
    return total;
}

// Raises a floor for as long as the logits above it have the wanted number and weight.
FUNCTION float raise_floor(PARAMETERS, Row row, float low, float2 wanted, bool only_peaks,
                           local uchar* scratch) {
    float high = row.peak, above_low = INFINITY, above_high = 0;
    for (int turn = 0; turn < MOST_BISECTIONS && above_low > fmax(above_high + 1, wanted.x); ++turn) {
        // High floors are the cheap ones to try.
        const float middle = high - (high - low) * (turn == 0 ? 0.25f : 0.5f);
        if (middle <= low || middle >= high) break;
        const float2 tally = tally_row(ARGUMENTS, row, middle, only_peaks, scratch);
        if (tally.x >= wanted.x && tally.y >= wanted.y)
            low = middle, above_low = tally.x;
        else
            high = middle, above_high = tally.x;
    }
    return low;
}

// The last of the item's logits above a floor that has at most `rest` of their weight before it.
FUNCTION int find_drawn(PARAMETERS, Row row, float floor, float rest) {
    int drawn = -1;
    for (int first = 0; first < OWN_BLOCKS && rest >= 0; first += BLOCKS_AT_ONCE) {
        for (uint bits = blocks_above(ARGUMENTS, row, first, floor); bits != 0 && rest >= 0;
             bits &= bits - 1) {
            _Pragma("unroll 16") for (int i = 0; i < BLOCK; ++i) {
                const int column = first_block(first, bits) * BLOCK + i;
                const float logit = READ_LOGITS(LOGITS_AT(row.row, column)), weight = WEIGHT_OF(row, logit);
                if (logit > floor && rest >= 0) drawn = column, rest -= weight;
            }
        }
    }
    return drawn;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const float temperature = fmax(READ_SETTINGS(SETTINGS_AT(tile, 0)), 0.0f);
    const float top_k = READ_SETTINGS(SETTINGS_AT(tile, 1)), top_p = READ_SETTINGS(SETTINGS_AT(tile, 2));
    const float chance = temperature > 0 ? READ_SETTINGS(SETTINGS_AT(tile, 3)) : 0;
    Row row = {tile, -INFINITY, fmin(M_LOG2E_F / temperature, FLT_MAX)};
    _Pragma("unroll 16") for (int i = 0; i < OWN_BLOCKS; ++i) {
        const float peak = OWN_PEAK(tile, i);
        row.peak = LARGER(peak, row.peak);
    }
    share((float2)row.peak, scratch);
    for (int item = 0; item < ITEMS; ++item) row.peak = LARGER(SHARES[item].x, row.peak);

    float floor = fmax(nextafter(row.peak - NEGLIGIBLE * temperature, -INFINITY), -FLT_MAX / 2);
    float2 total = 0;
    // A last turn only tallies. Being a loop keeps the code short.
    NO_UNROLL
    for (int cut = temperature > 0 ? BY_PEAKS : CUTS; cut <= CUTS; ++cut) {
        if (cut < CUTS && !(cut == BY_WEIGHT ? top_p < 1 : top_k > 0)) continue;
        // Without a temperature, it only matters which item has the peak.
        if (cut > BY_NUMBER) total = tally_row(ARGUMENTS, row, floor, temperature == 0, scratch);
        const float2 wanted = cut == BY_WEIGHT ? (float2)(1, top_p * total.y) : (float2)(top_k, 0);
        if (cut < CUTS) floor = raise_floor(ARGUMENTS, row, floor, wanted, cut == BY_PEAKS, scratch);
    }

    int owner = -1;
    float rest = chance * total.y, own_rest = 0;
    for (int item = 0; item < ITEMS; rest -= SHARES[item++].y)
        if (SHARES[item].x > 0 && (owner < 0 || (rest >= 0 && temperature > 0)))
            owner = item, own_rest = rest;
    if (ITEM == max(owner, 0))
        store_result(ARGUMENTS, 0, 0, tile,
                     isfinite(row.peak) ? find_drawn(ARGUMENTS, row, floor, own_rest) : -1);
}
