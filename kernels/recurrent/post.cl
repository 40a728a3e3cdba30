// An exchange of LETTERS, an even number. A letter is 32 bits and the number of the exchange in one word, so
// it needs no fence and takes one trip through the cache. Two sets of boxes suffice, since nobody can be two
// exchanges ahead. The contents arrive at the start of local memory, where a team of one group puts them
// itself. Follows team.cl.

#define PAIRS (LETTERS / 2)
#define PAIRS_AT_ONCE (PAIRS < 8 * ITEMS ? CEIL_DIVIDE(PAIRS, ITEMS) : 8)
#define BOXES(member) ((global volatile ulong*)(member)->words + (member)->number % 2 * LETTERS)

FUNCTION void send(const Member* member, int box, uint content, local uchar* scratch) {
    if (TEAM_GROUPS == 1)
        ((local uint*)scratch)[box] = content;
    else
        BOXES(member)[box] = upsample(member->number, content);
}

// Looks into two boxes again, unless they have been seen to hold the letters of this exchange.
FUNCTION void look(global volatile ulong* boxes, uint number, uint4* pair) {
    if (pair->y == number && pair->w == number) return;
    ulong low, high;
    asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(boxes));
    *pair = as_uint4((ulong2)(low, high));
}

// Ends an exchange.
FUNCTION void collect(PARAMETERS, Member* member, local uchar* scratch) {
    global volatile ulong* boxes = BOXES(member);
    const uint number = member->number++;
    NO_UNROLL
    for (int pair = ITEM; pair < PAIRS && TEAM_GROUPS > 1; pair += PAIRS_AT_ONCE * ITEMS) {
        uint4 pairs[PAIRS_AT_ONCE];
        UNROLL
        for (int i = 0; i < PAIRS_AT_ONCE; ++i) pairs[i] = number - (pair + i * ITEMS < PAIRS);
        NO_UNROLL
        for (int looks = 1;; ++looks) {
            bool has_all = true;
            UNROLL
            for (int i = 0; i < PAIRS_AT_ONCE; ++i) look(boxes + 2 * (pair + i * ITEMS), number, pairs + i);
            UNROLL
            for (int i = 0; i < PAIRS_AT_ONCE; ++i)
                has_all &= (pairs[i].y == number) & (pairs[i].w == number);
            if (has_all || gives_up(ARGUMENTS, looks)) break;
        }
        UNROLL
        for (int i = 0; i < PAIRS_AT_ONCE; ++i)
            if (pair + i * ITEMS < PAIRS) ((local uint2*)scratch)[pair + i * ITEMS] = pairs[i].xz;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
