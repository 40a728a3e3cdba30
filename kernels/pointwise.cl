// Evaluates the epilogue for each element. An item starts all its loads before it stores. Follows
// elements.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    index_t elements[REPEATS];
    UNROLL
    for (int i = 0; i < REPEATS; ++i) elements[i] = element_of(ARGUMENTS, tile, i);
    if (REPEATS == 1 && elements[0] >= ELEMENTS) return;
    Operands operands[REPEATS];
    UNROLL
    for (int i = 0; i < REPEATS; ++i)
        operands[i] = fetch_operands(ARGUMENTS, 0, 0, elements[i] < ELEMENTS ? elements[i] : 0);
    UNROLL
    for (int i = 0; i < REPEATS; ++i)
        if (elements[i] < ELEMENTS) finish_result(ARGUMENTS, 0, 0, elements[i], 0, operands[i]);
}
