// Makes each element from its coordinates, with the `produce` function of an earlier file. Follows
// elements.cl. OUTPUT_ORDER lists the RANK axes from the outside of memory in; WIDTH divides the innermost
// or, if it CARRIES, the innermost two.
//
// Where the innermost axis is only passed through, as an image's channels are, `produce` MAKES_RUNS: it works
// out its places once for WIDTH neighbours, which READ_RUN loads together. VALUES is then a vector of SCALAR.

typedef struct {
#if MAKES_RUNS
    VALUES run;
#else
    SCALAR lanes[WIDTH];
#endif
} Made;

FUNCTION Made make_vector(PARAMETERS, index_t element) {
    const int order[] = OUTPUT_ORDER;
    const index_t sizes[] = OUTPUT_SIZES;
    index_t at[RANK + 1] = {0};
    index_t rest = element;
    UNROLL
    for (int position = RANK - 1; position >= 0; --position) {
        at[order[position]] = position > 0 ? rest % sizes[order[position]] : rest;
        rest /= sizes[order[position]];
    }

    Made made;
#if MAKES_RUNS
    made.run = produce(ARGUMENTS, at);
#else
    UNROLL
    for (int lane = 0; lane < WIDTH; ++lane) {
        made.lanes[lane] = produce(ARGUMENTS, at);
        ++at[order[RANK > 0 ? RANK - 1 : 0]];
#if CARRIES
        const bool wraps = at[order[RANK - 1]] == sizes[order[RANK - 1]];
        at[order[RANK - 1]] = wraps ? 0 : at[order[RANK - 1]];
        at[order[RANK - 2]] += wraps;
#endif
    }
#endif
    return made;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    index_t elements[REPEATS];
    UNROLL
    for (int i = 0; i < REPEATS; ++i) elements[i] = element_of(ARGUMENTS, tile, i);
    if (REPEATS == 1 && elements[0] >= ELEMENTS) return;
    Made made[REPEATS];
    UNROLL
    for (int i = 0; i < REPEATS; ++i)
        made[i] = make_vector(ARGUMENTS, elements[i] < ELEMENTS ? elements[i] : 0);
    UNROLL
    for (int i = 0; i < REPEATS; ++i) {
        if (elements[i] >= ELEMENTS) continue;
#if MAKES_RUNS
        store_result(ARGUMENTS, 0, 0, elements[i], made[i].run);
#elif IS_FLOAT
        store_result(ARGUMENTS, 0, 0, elements[i], FROM_LANES(WIDTH, made[i].lanes));
#else
        store_result(ARGUMENTS, 0, 0, elements[i], FROM_INTEGER_LANES(WIDTH, made[i].lanes));
#endif
    }
}
