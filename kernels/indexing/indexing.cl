// Makes each of ELEMENTS from its coordinates, with the `produce` function of the file before this one.
// OUTPUT_ORDER lists the RANK axes from the outside of memory in; WIDTH divides the innermost or, if it
// CARRIES, the innermost two.
//
// Where the innermost axis is only passed through, as an image's channels are, `produce` MAKES_RUNS: it works
// out its places once for WIDTH neighbours, which READ_RUN loads together. VALUES is then a vector of SCALAR.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t element = (tile * ITEMS + ITEM) * WIDTH;
    if (element >= ELEMENTS) return;

    const int order[] = OUTPUT_ORDER;
    const index_t sizes[] = OUTPUT_SIZES;
    index_t at[RANK + 1] = {0};
    index_t rest = element;
    UNROLL
    for (int position = RANK - 1; position >= 0; --position) {
        at[order[position]] = position > 0 ? rest % sizes[order[position]] : rest;
        rest /= sizes[order[position]];
    }

#if MAKES_RUNS
    store_result(ARGUMENTS, 0, 0, element, produce(ARGUMENTS, at));
#else
    SCALAR lanes[WIDTH];
    UNROLL
    for (int lane = 0; lane < WIDTH; ++lane) {
        lanes[lane] = produce(ARGUMENTS, at);
        ++at[order[RANK > 0 ? RANK - 1 : 0]];
#if CARRIES
        const bool wraps = at[order[RANK - 1]] == sizes[order[RANK - 1]];
        at[order[RANK - 1]] = wraps ? 0 : at[order[RANK - 1]];
        at[order[RANK - 2]] += wraps;
#endif
    }
#if IS_FLOAT
    store_result(ARGUMENTS, 0, 0, element, FROM_LANES(WIDTH, lanes));
#else
    store_result(ARGUMENTS, 0, 0, element, FROM_INTEGER_LANES(WIDTH, lanes));
#endif
#endif
}
