// Shares out ELEMENTS, which are numbered in the output's memory order. An item takes REPEATS vectors.
//
// Where it TRANSPOSES, an operand's neighbours in memory are a LINE of elements apart in the output. Then a
// few items in a row take the same places in 32 lines, ABREAST vectors of each, so that both sides use all
// that they touch of memory.

FUNCTION index_t element_of(PARAMETERS, index_t tile, int repeat) {
    const uindex_t vector = (tile * REPEATS + repeat) * ITEMS + ITEM;
#if TRANSPOSES
    const uindex_t places = LINE / WIDTH / ABREAST, turn = vector / ABREAST / 32;
    const uindex_t line = turn / places * 32 + vector / ABREAST % 32;
    return min(line, (uindex_t)(ELEMENTS / LINE)) * LINE +
           (turn % places * ABREAST + vector % ABREAST) * WIDTH;
#else
    return vector * WIDTH;
#endif
}
