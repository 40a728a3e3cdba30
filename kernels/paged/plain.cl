// Paged attention for any device. A group takes one head of one token, and meets its keys a page at a time:
// first its items share out the keys, which they read in runs of RUN, and then the columns of the values. If
// it APPENDS, there is one new token, which is not in the cache yet. Follows paged.cl.

#define ROTATED ((local float*)scratch)
#define SUMS (ROTATED + HEAD_WIDTH)
#define SCORES (SUMS + HEAD_WIDTH)
#define IN_LOCAL(width, pointer) (*(local FLOATS(width)*)(pointer))

#if ITEMS > 1
#define AWAIT_GROUP() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define AWAIT_GROUP()
#endif

FUNCTION float score_key(PARAMETERS, index_t place, local uchar* scratch) {
    FLOATS(RUN) products = 0;
    for (int column = 0; column < HEAD_WIDTH; column += RUN)
        products += IN_LOCAL(RUN, ROTATED + column) * LOAD(CACHE_TYPE, RUN, cache + place + column);
    float lanes[RUN], product = 0;
    TO_LANES(RUN, products, lanes);
    UNROLL
    for (int lane = 0; lane < RUN; ++lane) product += lanes[lane];
    return SCORE_OF(product);
}

// Starts the sums with the token's own value, and gives its own score.
FUNCTION float take_own_token(PARAMETERS, index_t token, int head, int position, local uchar* scratch) {
    const index_t place = locate_key(ARGUMENTS, token, head / GROUP_HEADS, position);
    for (int column = ITEM; column < HEAD_WIDTH; column += ITEMS) {
        const float2 both = new_key_and_value(ARGUMENTS, token, head / GROUP_HEADS, position, column);
        if (head % GROUP_HEADS == 0) append(ARGUMENTS, place, column, both);
        SCORES[column] = both.x * ROTATED[column];
        SUMS[column] = both.y;
    }
    AWAIT_GROUP();
    float product = 0;
    for (int column = 0; column < HEAD_WIDTH; ++column) product += SCORES[column];
    return SCORE_OF(product);
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t token = tile / HEADS, sequence = token / TOKENS;
    const int head = tile % HEADS, length = length_of(ARGUMENTS, sequence);
    const int position = length < 0 ? -1 : length + token % TOKENS, end = position + !APPENDS;
    for (int column = ITEM; column < HEAD_WIDTH; column += ITEMS) {
        ROTATED[column] = new_query(ARGUMENTS, token, head, position, column);
        SUMS[column] = 0;
    }
    float peak = APPENDS ? take_own_token(ARGUMENTS, token, head, position, scratch) : -FLT_MAX,
          total = APPENDS;
    AWAIT_GROUP();

    for (int first = FIRST_SEEN(position), count; first < end; first += count) {
        count = min(PAGE_SIZE - first % PAGE_SIZE, end - first);
        const index_t place = locate_key(ARGUMENTS, sequence, head / GROUP_HEADS, first);
        for (int i = ITEM; i < count; i += ITEMS)
            SCORES[i] = place < 0 ? 0 : score_key(ARGUMENTS, place + i * HEAD_WIDTH, scratch);
        AWAIT_GROUP();
        const float old_peak = peak;
        for (int i = 0; i < count; ++i) peak = SCORES[i] > peak ? SCORES[i] : peak;
        AWAIT_GROUP();
        for (int i = ITEM; i < count; i += ITEMS) SCORES[i] = exp(SCORES[i] - peak);
        AWAIT_GROUP();
        const float decay = exp(old_peak - peak);
        total *= decay;
        for (int i = 0; i < count; ++i) total += SCORES[i];
        for (int column = ITEM * WIDTH; column < HEAD_WIDTH; column += ITEMS * WIDTH) {
            FLOATS(WIDTH) sum = IN_LOCAL(WIDTH, SUMS + column) * decay;
            for (int i = 0; i < (place < 0 ? 0 : count); ++i)
                sum += SCORES[i] *
                       LOAD(CACHE_TYPE, WIDTH, cache + place + VALUE_DISTANCE + i * HEAD_WIDTH + column);
            IN_LOCAL(WIDTH, SUMS + column) = sum;
        }
        AWAIT_GROUP();
    }

    for (int column = ITEM * WIDTH; column < HEAD_WIDTH; column += ITEMS * WIDTH)
        store_result(ARGUMENTS, token, head, column,
                     length < 0 ? (FLOATS(WIDTH))0 : IN_LOCAL(WIDTH, SUMS + column) / total);
}
