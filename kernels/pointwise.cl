// Evaluates the epilogue for each of ELEMENTS, which are numbered in the output's memory order. An item takes
// REPEATS vectors, and starts the loads of all before it stores any.

#define ELEMENT_OF(repeat) (((tile * REPEATS + (repeat)) * ITEMS + ITEM) * WIDTH)

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    if (ELEMENT_OF(0) >= ELEMENTS) return;
    Operands operands[REPEATS];
    UNROLL
    for (int i = 0; i < REPEATS; ++i)
        operands[i] = fetch_operands(ARGUMENTS, 0, 0, ELEMENT_OF(ELEMENT_OF(i) < ELEMENTS ? i : 0));
    UNROLL
    for (int i = 0; i < REPEATS; ++i)
        if (ELEMENT_OF(i) < ELEMENTS) finish_result(ARGUMENTS, 0, 0, ELEMENT_OF(i), 0, operands[i]);
}
