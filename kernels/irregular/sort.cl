// The positions of the first COUNT elements of each line in the order of their keys, by a stable radix sort
// of all of them, DIGIT_BITS at a time. A group takes a line, and each lane a run of it. `partials` holds two
// copies of the keys and their positions. Follows keys.cl.

#define DIGITS (1 << DIGIT_BITS)
#define DIGIT(key, shift) ((int)((key) >> (shift)) & (DIGITS - 1))
#define FOR_OWN(index)                                                                                       \
    for (index_t index = LANE * CEIL_DIVIDE(LENGTH, LANES),                                                  \
                 end = min(index + CEIL_DIVIDE(LENGTH, LANES), (index_t)LENGTH);                             \
         index < end; ++index)

// Turns how often each lane has each digit into where the first of those goes.
FUNCTION void counts_to_places(local uint* counts) {
    local uint *own = counts + LANE * DIGITS, *totals = counts + LANES * DIGITS;
    uint total = 0;
    for (int i = 0; i < DIGITS; ++i) total += own[i];
    totals[LANE] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint place = 0;
    for (int lane = 0; lane < LANE; ++lane) place += totals[lane];
    for (int i = 0; i < DIGITS; ++i) {
        const uint count = own[i];
        own[i] = place;
        place += count;
    }
}

FUNCTION void run_tile(PARAMETERS, index_t line, local uchar* scratch) {
    global KEY_TYPE* keys = (global KEY_TYPE*)(partials + (long)line * LENGTH * (KEY_BITS / 16 + 2));
    global KEY_TYPE* next_keys = keys + LENGTH;
    global uint *positions = (global uint*)(next_keys + LENGTH), *next_positions = positions + LENGTH;
    for (index_t index = LANE; index < LENGTH; index += LANES) {
        keys[index] = key_of(ELEMENT(line, index));
        positions[index] = index;
    }

    local uint* const counts = (local uint*)scratch;
    NO_UNROLL
    for (int shift = 0; shift < KEY_BITS; shift += DIGIT_BITS) {
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
        for (int digit = 0; digit < DIGITS; ++digit) counts[digit * LANES + LANE] = 0;
        FOR_OWN(index)++ counts[DIGIT(keys[index], shift) * LANES + LANE];
        barrier(CLK_LOCAL_MEM_FENCE);
        counts_to_places(counts);
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_OWN(index) {
            const uint place = counts[DIGIT(keys[index], shift) * LANES + LANE]++;
            next_keys[place] = keys[index];
            next_positions[place] = positions[index];
        }
        global KEY_TYPE* const old_keys = keys;
        global uint* const old_positions = positions;
        keys = next_keys, positions = next_positions;
        next_keys = old_keys, next_positions = old_positions;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (index_t rank = LANE; rank < COUNT; rank += LANES)
        store_result(ARGUMENTS, 0, line, rank, positions[rank]);
}
