// How the groups of each of TEAMS exchange their outputs after a step: LETTERS of them, through mailboxes in
// `counters`. A letter is 32 bits and the number of the exchange in one word, so it needs no fence and takes
// one trip through the cache. Two sets of boxes suffice, since nobody can be two exchanges ahead. The numbers
// go on from launch to launch. A team takes TILE_SEQUENCES sequences at a time, and each of its TEAM_GROUPS
// has UNITS units. Their weights stay in local memory if it HOLDS_WEIGHTS. Follows cell.cl.

#define LETTERS_AT_ONCE (LETTERS < 16 * ITEMS ? CEIL_DIVIDE(LETTERS, ITEMS) : 16)
// Each takes a few hundred cycles.
#define MOST_LOOKS (PATIENCE_CYCLES / 1000)
#define LAST_NUMBER(tile) counters[TEAMS * 4 * LETTERS + (tile)]

typedef struct {
    global volatile ulong* boxes;
    // Of the exchange under way.
    uint number;
} Post;

FUNCTION Post open_post(PARAMETERS, index_t tile) {
    const Post post = {(global ulong*)counters + tile / TEAM_GROUPS * 2 * LETTERS, LAST_NUMBER(tile) + 1};
    return post;
}

FUNCTION void close_post(PARAMETERS, index_t tile, Post post) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) LAST_NUMBER(tile) = post.number - 1;
}

FUNCTION void send(const Post* post, int box, uint content) {
    post->boxes[post->number % 2 * LETTERS + box] = upsample(post->number, content);
}

// Ends an exchange, with the contents of all the team's letters in local memory.
FUNCTION void collect(PARAMETERS, Post* post, local uint* contents) {
    const uint number = post->number++;
    global volatile ulong* boxes = post->boxes + number % 2 * LETTERS;
    NO_UNROLL
    for (int box = ITEM; box < LETTERS; box += LETTERS_AT_ONCE * ITEMS) {
        ulong letters[LETTERS_AT_ONCE];
        NO_UNROLL
        for (int looks = 1;; ++looks) {
            bool has_all = true;
            UNROLL
            for (int i = 0; i < LETTERS_AT_ONCE; ++i) letters[i] = boxes[min(box + i * ITEMS, LETTERS - 1)];
            UNROLL
            for (int i = 0; i < LETTERS_AT_ONCE; ++i) has_all &= letters[i] >> 32 == number;
            if (has_all) break;
            // Once one group has given up, the others follow soon.
            if (looks % 1024 == 0 && (looks > MOST_LOOKS || *(global volatile uint*)fault)) {
                *fault = 1;
                break;
            }
        }
        UNROLL
        for (int i = 0; i < LETTERS_AT_ONCE; ++i)
            if (box + i * ITEMS < LETTERS) contents[box + i * ITEMS] = (uint)letters[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The steps that the team takes for the sequences from this one on.
FUNCTION index_t longest_from(PARAMETERS, index_t first_sequence) {
    index_t longest = 0;
    for (int i = 0; i < TILE_SEQUENCES; ++i)
        longest = max(longest, length_of(ARGUMENTS, min(first_sequence + i, (index_t)SEQUENCES - 1)));
    return longest;
}
