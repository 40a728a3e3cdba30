// The positions of the first COUNT elements of each line in the order of their keys, which have 32 bits. A
// group takes a line. With its position, each key makes an entry that no other equals. Histograms of one
// digit after another narrow down a bound, until the entries up to it fit in ROOM, a power of two. Those are
// then sorted in local memory. Follows keys.cl.

#define DIGITS 256
#define RANGES 16
#define LOADS 8

#define ENTRIES ((local ulong*)scratch)
#define COUNTS ((local uint*)(ENTRIES + ROOM))
#define RANGE_COUNTS (COUNTS + DIGITS)
#define TAKEN (RANGE_COUNTS + RANGES)

// Runs a statement for the lane's entries, several of which are loaded at once.
#define FOR_ENTRIES(entry, statement)                                                                        \
    for (index_t first = LANE; first < LENGTH; first += LOADS * LANES) {                                     \
        SCALAR values[LOADS];                                                                                \
        UNROLL                                                                                               \
        for (int i = 0; i < LOADS; ++i)                                                                      \
            values[i] = ELEMENT(line, min(first + i * LANES, (index_t)LENGTH - 1));                          \
        UNROLL                                                                                               \
        for (int i = 0; i < LOADS; ++i) {                                                                    \
            const ulong entry = upsample(key_of(values[i]), (uint)(first + i * LANES));                      \
            if (first + i * LANES < LENGTH) statement;                                                       \
        }                                                                                                    \
    }

// Counts the entries from `low` to `high` by their digit at `shift`, and by ranges of such digits.
FUNCTION void count_digits(PARAMETERS, index_t line, ulong low, ulong high, int shift, local uchar* scratch) {
    for (int digit = LANE; digit < DIGITS; digit += LANES) COUNTS[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_ENTRIES(entry, {
        if (entry >= low && entry <= high) atomic_inc(COUNTS + (uint)(entry >> shift) % DIGITS);
    })
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int range = LANE; range < RANGES; range += LANES) {
        uint count = 0;
        for (int i = 0; i < DIGITS / RANGES; ++i)
            count += COUNTS[range * (DIGITS / RANGES) + (i + range) % (DIGITS / RANGES)];
        RANGE_COUNTS[range] = count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Which of the counts holds the last entry that is wanted. Those before it are added to `below`.
FUNCTION int find_last(PARAMETERS, local const uint* counts, uint* below) {
    int place = 0;
    while (*below + counts[place] < COUNT) *below += counts[place++];
    return place;
}

// At least COUNT entries, and at most ROOM, do not exceed it.
FUNCTION ulong find_bound(PARAMETERS, index_t line, local uchar* scratch) {
    ulong low = 0, high = ~0UL;
    uint below = 0, within = LENGTH;
    for (int shift = 56; below + within > ROOM; shift -= 8) {
        count_digits(ARGUMENTS, line, low, high, shift, scratch);
        const int first = find_last(ARGUMENTS, RANGE_COUNTS, &below) * (DIGITS / RANGES);
        const int digit = first + find_last(ARGUMENTS, COUNTS + first, &below);
        within = COUNTS[digit];
        low |= (ulong)digit << shift;
        high = low | (((ulong)1 << shift) - 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return high;
}

// A bitonic sort.
FUNCTION void sort_entries(local uchar* scratch) {
    for (int run = 2; run <= ROOM; run *= 2)
        for (int distance = run / 2; distance > 0; distance /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int pair = LANE; pair < ROOM / 2; pair += LANES) {
                const int place = 2 * pair - (pair & (distance - 1));
                const ulong near = ENTRIES[place], far = ENTRIES[place + distance];
                if ((near > far) != ((place & run) == 0)) continue;
                ENTRIES[place] = far;
                ENTRIES[place + distance] = near;
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
}

FUNCTION void run_tile(PARAMETERS, index_t line, local uchar* scratch) {
    for (int place = LANE; place < ROOM; place += LANES) ENTRIES[place] = ~0UL;
    if (LANE == 0) *TAKEN = 0;
    const ulong bound = find_bound(ARGUMENTS, line, scratch);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_ENTRIES(entry, {
        if (entry <= bound) ENTRIES[atomic_inc(TAKEN)] = entry;
    })
    sort_entries(scratch);
    for (index_t rank = LANE; rank < COUNT; rank += LANES)
        store_result(ARGUMENTS, 0, line, rank, (uint)ENTRIES[rank]);
}
