// Evaluates the epilogue for each of ELEMENTS, which are numbered in the output's memory order.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t element = (tile * ITEMS + ITEM) * WIDTH;
    if (element < ELEMENTS) store_result(ARGUMENTS, 0, 0, element, 0);
}
