// A scatter along one line that is too long for scattered stores. First, groups deal the updates, PIECE each,
// into BINS of BIN neighbouring places. Then a group puts each bin in order in local memory, and stores it.
//
// That keeps one update for each place. So if two meet there, the steps of scatter_steps.cl follow and
// store all again, in SPARE_PIECES each. Follows that file and tickets.cl.

typedef struct __attribute__((aligned(sizeof(SCALAR) > 4 ? 16 : 8))) {
    uint place;
    SCALAR value;
} Entry;

#define TURNS (PIECE / ITEMS)
#define BIN_ENTRIES(bin) ((global Entry*)partials + (long)(bin) * BIN)
// Each is 0 again at the end of the launch.
#define HAS_DUPLICATES ((volatile global uint*)counters + TICKET_COUNTERS)
#define DEALT(bin) (HAS_DUPLICATES + 32 + (bin))

// The piece is sorted by bins in local memory, so that neighbouring items store neighbouring entries.
FUNCTION void deal_piece(PARAMETERS, index_t first, local uchar* scratch) {
    local Entry* const sorted = (local Entry*)scratch;
    // For each bin, its count and then its start in `sorted`; and the distance from there to its slots.
    local int* const starts = (local int*)(sorted + PIECE);
    local int* const shifts = starts + BINS;
    local int* const total = shifts + BINS;

    int places[TURNS];
    UNROLL
    for (int turn = 0; turn < TURNS; ++turn) {
        const index_t update = first + turn * ITEMS + ITEM;
        const long given = indices[INDICES_AT(0, min(update, (index_t)UPDATES - 1))];
        places[turn] = update < UPDATES ? PLACE_OF(given, LENGTH) : -1;
    }
    for (int bin = ITEM; bin < BINS; bin += ITEMS) starts[bin] = 0;
    if (ITEM == 0) *total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int turn = 0; turn < TURNS; ++turn)
        if (places[turn] >= 0) atomic_inc(starts + places[turn] / BIN);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = ITEM; bin < BINS; bin += ITEMS) {
        const int count = starts[bin], start = atomic_add(total, count);
        starts[bin] = start;
        if (count > 0) shifts[bin] = atomic_add(DEALT(bin), count) - start;
    }
    SCALAR values[TURNS];
    UNROLL
    for (int turn = 0; turn < TURNS; ++turn)
        values[turn] = UPDATE(0, min(first + turn * ITEMS + ITEM, (index_t)UPDATES - 1));
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int turn = 0; turn < TURNS; ++turn) {
        const Entry entry = {places[turn], values[turn]};
        if (places[turn] >= 0) sorted[atomic_inc(starts + places[turn] / BIN)] = entry;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int count = *total;
    _Pragma("unroll 4") for (int i = ITEM; i < count; i += ITEMS) {
        const Entry entry = sorted[i];
        const int bin = entry.place / BIN, slot = shifts[bin] + i;
        if (slot < BIN) BIN_ENTRIES(bin)[slot] = entry;
    }
}

FUNCTION void store_bin(PARAMETERS, int bin, local uchar* scratch) {
    local SCALAR* const values = (local SCALAR*)scratch;
    local uint* const are_taken = (local uint*)(values + BIN);
    const int count = *DEALT(bin);
    for (int word = ITEM; word < BIN / 32; word += ITEMS) are_taken[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) *DEALT(bin) = 0;

    bool has_duplicates = count > BIN;
    for (int first = ITEM; first < min(count, BIN); first += 8 * ITEMS) {
        Entry entries[8];
        UNROLL
        for (int i = 0; i < 8; ++i) entries[i] = BIN_ENTRIES(bin)[first + i * ITEMS];
        UNROLL
        for (int i = 0; i < 8; ++i) {
            if (first + i * ITEMS >= count) continue;
            const uint place = entries[i].place % BIN, bit = 1U << place % 32;
            values[place] = entries[i].value;
            has_duplicates |= (atomic_or(are_taken + place / 32, bit) & bit) != 0;
        }
    }
    if (has_duplicates) *HAS_DUPLICATES = 1;
    barrier(CLK_LOCAL_MEM_FENCE);

    const index_t begin = (index_t)bin * BIN;
    _Pragma("unroll 8") for (int place = ITEM; place < BIN; place += ITEMS) {
        const bool is_taken = are_taken[place / 32] >> place % 32 & 1;
        if (begin + place < LENGTH)
            store_result(ARGUMENTS, 0, 0, begin + place,
                         is_taken ? COMBINE(ELEMENT(0, begin + place), values[place])
                                  : ELEMENT(0, begin + place));
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uint first_storing = CEIL_DIVIDE(UPDATES, PIECE), first_spare = first_storing + BINS;
    const uint ticket = draw_ticket(ARGUMENTS, scratch);
    scratch += 16;
    if (ticket < first_storing) {
        deal_piece(ARGUMENTS, (index_t)ticket * PIECE, scratch);
    } else if (ticket < first_spare) {
        await_tickets(ARGUMENTS, first_storing);
        store_bin(ARGUMENTS, ticket - first_storing, scratch);
    } else {
        await_tickets(ARGUMENTS, first_spare);
        const uint step = (ticket - first_spare) / SPARE_PIECES,
                   piece = (ticket - first_spare) % SPARE_PIECES;
        if (*HAS_DUPLICATES) {
            await_tickets(ARGUMENTS, ticket - piece);
            take_step(ARGUMENTS, step, 0, piece,
                      CEIL_DIVIDE(STRAND_LENGTH(step), SPARE_PIECES * ITEMS) * ITEMS);
        }
    }
    if (finish_ticket(ARGUMENTS, first_spare + STEPS * SPARE_PIECES)) *HAS_DUPLICATES = 0;
}
