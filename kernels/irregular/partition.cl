// The first COUNT positions of a line of booleans: those of the flags that are WANTED, in order, and then the
// others. A group takes a line or, if it works IN_PIECES, one of its PIECES of PIECE flags. Then a first step
// leaves each piece's count in `partials`. Follows lines.cl, scan.cl and, in pieces, tickets.cl.

// In a round, each lane takes RUN neighbouring flags.
#define RUN 16
#define ROUND (LANES * RUN)

// One bit for each wanted flag of this lane's run.
FUNCTION uint wanted_bits(PARAMETERS, index_t line, index_t round) {
    const index_t first = round + LANE * RUN;
    uint bits = 0;
    UNROLL
    for (int i = 0; i < RUN; ++i)
        if (first + i < LENGTH && (ELEMENT(line, first + i) != 0) == WANTED) bits |= 1 << i;
    return bits;
}

FUNCTION SCALAR sum_of_lanes(SCALAR own, local uchar* scratch) {
    SCALAR sum = 0;
    before_lane(own, &sum, scratch);
    return sum;
}

FUNCTION SCALAR count_wanted(PARAMETERS, index_t line, index_t begin, index_t end, local uchar* scratch) {
    SCALAR own = 0;
    for (index_t round = begin; round < end; round += ROUND)
        own += popcount(wanted_bits(ARGUMENTS, line, round));
    return sum_of_lanes(own, scratch);
}

// Of the line's wanted flags, `before` precede `begin`. Each round is sorted in local memory, so that
// neighbouring lanes store neighbouring results.
FUNCTION void list_positions(PARAMETERS, index_t line, index_t begin, index_t end, SCALAR before,
                             SCALAR total, local uchar* scratch) {
    local ushort* const sorted = (local ushort*)(scratch + LANES * sizeof(SCALAR));
    for (index_t round = begin; round < end; round += ROUND) {
        const uint bits = wanted_bits(ARGUMENTS, line, round);
        SCALAR wanted = 0;
        int next_wanted = before_lane(popcount(bits), &wanted, scratch);
        int next_other = wanted + LANE * RUN - next_wanted;
        UNROLL
        for (int i = 0; i < RUN; ++i) sorted[bits >> i & 1 ? next_wanted++ : next_other++] = LANE * RUN + i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int turn = 0; turn < RUN; ++turn) {
            const int i = turn * LANES + LANE;
            const index_t rank = i < wanted ? before + i : total + (round - before) + (i - wanted);
            if (rank < COUNT) store_result(ARGUMENTS, 0, line, rank, round + sorted[i]);
        }
        before += wanted;
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
#if IN_PIECES
    const uint ticket = draw_ticket(ARGUMENTS, scratch), counting = LINES * PIECES;
    const uint line = ticket % counting / (uint)PIECES, piece = ticket % (uint)PIECES;
    const index_t begin = (index_t)piece * PIECE, end = min(begin + PIECE, (index_t)LENGTH);
    volatile global uint* const counts = (global uint*)partials + line * PIECES;
    if (ticket < counting) {
        const SCALAR count = count_wanted(ARGUMENTS, line, begin, end, scratch);
        if (LANE == 0) counts[piece] = count;
    } else {
        await_tickets(ARGUMENTS, counting);
        SCALAR before = 0, total = 0;
        for (int other = LANE; other < PIECES; other += LANES) {
            const uint count = counts[other];
            before += other < piece ? count : 0;
            total += count;
        }
        before = sum_of_lanes(before, scratch);
        list_positions(ARGUMENTS, line, begin, end, before, sum_of_lanes(total, scratch), scratch);
    }
    finish_ticket(ARGUMENTS, 2 * counting);
#else
    list_positions(ARGUMENTS, tile, 0, LENGTH, 0, count_wanted(ARGUMENTS, tile, 0, LENGTH, scratch), scratch);
#endif
}
