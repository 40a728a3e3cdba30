// Writes the new keys and values to the cache, one element of each in an item, and gives the keys. Follows
// paged.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uindex_t element = tile * ITEMS + ITEM;
    const index_t token = element / HEAD_WIDTH / KEY_HEADS;
    if (token >= SEQUENCES * TOKENS) return;
    const int column = element % HEAD_WIDTH, head = element / HEAD_WIDTH % KEY_HEADS;
    const int length = length_of(ARGUMENTS, token / TOKENS), position = length + token % TOKENS;
    const float2 both = new_key_and_value(ARGUMENTS, token, head, position, column);
    if (length >= 0) append(ARGUMENTS, locate_key(ARGUMENTS, token / TOKENS, head, position), column, both);
    store_result(ARGUMENTS, token, head, column, both.x);
}
