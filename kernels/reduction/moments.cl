// The mean and the variance of each of PIECES, in one pass; if it HAS_VARIANCES, the mean of those is added
// to the latter. The last pieces may be short, so all are weighted as if they had the average length. Follows
// lanes.cl.

#define PIECE (CEIL_DIVIDE(REDUCED / RUN, PIECES) * RUN)
// A batch of loads may reach beyond the end, and then repeats the last.
#define ELEMENT(first, i) min((first) + (i) * LANES * RUN, (index_t)REDUCED - RUN)

// Sums of squares lose the variance where the mean is large. So they are taken about the median of three
// elements, which one outlier does not move.
FUNCTION RESULTS center_of(PARAMETERS, index_t kept) {
    RESULTS samples[3];
    UNROLL
    for (int i = 0; i < 3; ++i)
        samples[i] = LOAD(INPUT_TYPE, WIDTH, input + INPUT_AT((index_t)REDUCED / 7 * (2 * i + 1), kept));
    return fmax(fmin(samples[0], samples[1]), fmin(fmax(samples[0], samples[1]), samples[2]));
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t piece = (uindex_t)tile % PIECES, kept = KEPT_OF((index_t)((uindex_t)tile / PIECES));
    const index_t end = kept < KEPT ? min((piece + 1) * PIECE, (index_t)REDUCED) : 0;
    RESULTS center = 0;
    if (kept < KEPT && REDUCED > 0) center = center_of(ARGUMENTS, kept);

    FLOATS(LOADED) sums = 0, squares = 0;
    NO_UNROLL
    for (index_t first = piece * PIECE + LANE * RUN; first < end; first += LOADS * LANES * RUN) {
        VECTOR(INPUT_TYPE, LOADED) stored[LOADS];
        UNROLL
        for (int i = 0; i < LOADS; ++i)
            stored[i] = STORED(INPUT_TYPE, LOADED, input + INPUT_AT(ELEMENT(first, i), kept));
        UNROLL
        for (int i = 0; i < LOADS; ++i) {
            const FLOATS(LOADED) deviation = WIDEN(INPUT_TYPE, LOADED, stored[i]) - center;
            FLOATS(LOADED) square = deviation * deviation;
#if HAS_VARIANCES
            square += LOAD(VARIANCES_TYPE, LOADED, variances + VARIANCES_AT(ELEMENT(first, i), kept));
#endif
            if (first + i * LANES * RUN >= end) continue;
            sums += deviation;
            squares += square;
        }
    }
    const float weight = (float)PIECES / REDUCED;
    const RESULTS shift = combine_lanes(combine_run(sums), (local RESULTS*)scratch) * weight;
    const RESULTS variance =
        combine_lanes(combine_run(squares), (local RESULTS*)scratch + ITEMS) * weight - shift * shift;
    if (kept >= KEPT || LANE > 0) return;
    store_result(ARGUMENTS, 0, piece, kept, center + shift);
    store_result(ARGUMENTS, 0, PIECES + piece, kept, PIECES > 1 ? variance : PRECISE_RELU(RESULTS, variance));
}
