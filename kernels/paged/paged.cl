// Attention over a KV cache of PAGES pages, each of PAGE_SIZE positions. Each of SEQUENCES has TOKENS new
// tokens, with HEADS heads of queries and KEY_HEADS of keys and values, all HEAD_WIDTH wide, and lists
// MOST_PAGES pages in the table. The first PAIRS pairs of a query or key are rotated, by tables of ANGLES
// rows; they are neighbours if it IS_INTERLEAVED. Scores are multiplied by SCALE, and bounded by CAP unless
// that is 0. A token sees WINDOW tokens, or all for 0.

#define GROUP_HEADS (HEADS / KEY_HEADS)
#define MOST_POSITIONS (MOST_PAGES * PAGE_SIZE)
// From a key to its value.
#define VALUE_DISTANCE (PAGE_SIZE * HEAD_WIDTH)
#define FIRST_SEEN(position) (WINDOW > 0 ? max((position) + 1 - WINDOW, 0) : 0)
#define SCORE_OF(product) (CAP > 0 ? CAP * tanh((product) * SCALE / CAP) : (product) * SCALE)

// Negative for a sequence that is skipped.
FUNCTION int length_of(PARAMETERS, index_t sequence) { return min(lengths[sequence], (int)MOST_POSITIONS); }

// The offset of a key in the cache, or -1 if it has no page.
FUNCTION index_t locate_key(PARAMETERS, index_t sequence, int head, uint position) {
    if (position >= MOST_POSITIONS) return -1;
    const index_t page = table[sequence * MOST_PAGES + position / PAGE_SIZE];
    if (page < 0 || page >= PAGES) return -1;
    return (page * KEY_HEADS + head) * 2 * VALUE_DISTANCE + position % PAGE_SIZE * HEAD_WIDTH;
}

#if PAIRS > 0
#define PARTNER(column)                                                                                      \
    (column >= 2 * PAIRS ? column : IS_INTERLEAVED ? column ^ 1 : (column + PAIRS) % (2 * PAIRS))

FUNCTION float rotate_pair(PARAMETERS, float own, float partner, int position, uint column) {
    const uint pair = (IS_INTERLEAVED ? column / 2 : column) % PAIRS;
    const index_t row = clamp(position, 0, ANGLES - 1);
    const float cosine = READ_COSINES(COSINES_AT(row, pair)), sine = READ_SINES(SINES_AT(row, pair));
    const bool is_first = IS_INTERLEAVED ? column % 2 == 0 : column < PAIRS;
    return column >= 2 * PAIRS ? own : own * cosine + partner * (is_first ? -sine : sine);
}
#else
#define PARTNER(column) column
FUNCTION float rotate_pair(PARAMETERS, float own, float partner, int position, uint column) { return own; }
#endif

// `token` counts those of all sequences.
FUNCTION float new_query(PARAMETERS, index_t token, int head, int position, uint column) {
    return rotate_pair(ARGUMENTS, READ_QUERY(QUERY_AT(token, head, column)),
                       READ_QUERY(QUERY_AT(token, head, PARTNER(column))), position, column);
}

// Both as the cache would hold them.
FUNCTION float2 new_key_and_value(PARAMETERS, index_t token, int head, int position, uint column) {
    const float rotated = rotate_pair(ARGUMENTS, READ_KEY(KEY_AT(token, head, column)),
                                      READ_KEY(KEY_AT(token, head, PARTNER(column))), position, column);
    return WIDEN(CACHE_TYPE, 2,
                 NARROW(CACHE_TYPE, 2, (float2)(rotated, READ_VALUE(VALUE_AT(token, head, column)))));
}

FUNCTION void append(PARAMETERS, index_t place, int column, float2 key_and_value) {
    if (place < 0) return;
    STORE(CACHE_TYPE, 1, cache + place + column, key_and_value.x);
    STORE(CACHE_TYPE, 1, cache + place + VALUE_DISTANCE + column, key_and_value.y);
}
