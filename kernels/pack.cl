// Copies ELEMENTS into a blocked layout, whose blocked axis has COLUMNS.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t element = tile * ITEMS + ITEM;
    if (element < ELEMENTS) store_result(ARGUMENTS, 0, element / COLUMNS, element % COLUMNS, 0);
}
