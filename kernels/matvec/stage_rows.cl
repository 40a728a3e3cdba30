// Brings the rows of mma_sync.cl into local memory as halves, in slabs of SLAB_STEPS steps. ROW_ITEMS items
// share a row. A step meets 32 chunks of a column's weights, each 16 bytes of weights of BITS bits. It
// ONLY_COPIES rows that are halves already, and have no prologue. Follows matvec.cl and warp_halves.cl.

#define CHUNK_VECTORS (16 / BITS)
#define STEP_DEPTH (32 * CHUNK_VECTORS * 8)
#define STEPS CEIL_DIVIDE(DEPTH, STEP_DEPTH)
#define SLAB_VECTORS (SLAB_STEPS * STEP_DEPTH / 8)
// Half a line of banks lies between two rows.
#define SLAB_PITCH (SLAB_VECTORS + 4)
#define SLAB ((local uint4*)scratch)

#define OWN_ROW min(ITEM / ROW_ITEMS, ROWS - 1)
// An item starts the loads of a batch together. The last batch may reach beyond the count.
#define TURNS(count) CEIL_DIVIDE(count, ROW_ITEMS)
#define BATCH(count) CEIL_DIVIDE(TURNS(count), CEIL_DIVIDE(TURNS(count), ONLY_COPIES ? 16 : 8))
#define FOR_BATCHES(first, count)                                                                            \
    NO_UNROLL                                                                                                \
    for (int turn = 0, first = ITEM % ROW_ITEMS; turn < TURNS(count);                                        \
         turn += BATCH(count), first += BATCH(count) * ROW_ITEMS)
#define IS_WITHIN(vector, count) ((count) % (BATCH(count) * ROW_ITEMS) == 0 || (vector) < (count))

// What the item's row is multiplied by. Doing that before the rounding keeps the halves in range.
FUNCTION float measure_row(PARAMETERS, local float* partials) {
    float8 squares = 0;
    FOR_BATCHES(first, DEPTH / 8) {
        UNROLL
        for (int i = 0; i < BATCH(DEPTH / 8); ++i) {
            const int vector = first + i * ROW_ITEMS, depth = IS_WITHIN(vector, DEPTH / 8) ? vector * 8 : 0;
            const float8 values = LOAD_LEFT(8, OWN_ROW, depth) * (IS_WITHIN(vector, DEPTH / 8) ? 1.0f : 0.0f);
            squares += values * values;
        }
    }
#if HAS_FACTORS
    UNROLL
    for (int first = 0; first < DEPTH; first += ITEMS * 16)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(
            factors + FACTORS_AT(OWN_ROW, min(first + ITEM * 16, DEPTH - 1))));
#endif
    float sum = sum_of_8(squares);
    UNROLL
    for (int distance = 8; distance > 0; distance /= 2) sum += from_lane_at(sum, distance);
    if (ITEM % 16 == 0) partials[ITEM / 16] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    UNROLL
    for (int i = 0; i < ROW_ITEMS / 16; ++i) sum += partials[ITEM / ROW_ITEMS * (ROW_ITEMS / 16) + i];
    return NORM_OF(sum);
}

FUNCTION uint4 load_halves(PARAMETERS, int depth, float norm) {
#if ONLY_COPIES
    return STORED(HALF, 8, left + LEFT_AT(OWN_ROW, depth));
#else
    return NARROW(HALF, 8, LOAD_LEFT(8, OWN_ROW, depth) * norm * LOAD_FACTORS(8, OWN_ROW, depth));
#endif
}

// The even words will meet the first two pairs of weights that a chunk gives, and the odd words the next two.
FUNCTION uint4 in_order(uint4 words) {
    const uint4 lows = words & 0xffff, highs = words & 0xffff0000;
    if (BITS == 4) return (uint4)(lows.xy | words.zw << 16, words.xy >> 16 | highs.zw);
    if (BITS == 8) return (uint4)(lows.xz | words.yw << 16, words.xz >> 16 | highs.yw);
    return words.xzyw;
}

// The vectors that four neighbouring lanes read at once lie side by side.
FUNCTION void stage_rows(PARAMETERS, int first_depth, float norm, local uchar* scratch) {
    FOR_BATCHES(first, SLAB_VECTORS) {
        uint4 halves[BATCH(SLAB_VECTORS)];
        UNROLL
        for (int i = 0; i < BATCH(SLAB_VECTORS); ++i) {
            const int depth = first_depth + (first + i * ROW_ITEMS) * 8;
            const bool is_real = DEPTH % (SLAB_VECTORS * 8) == 0
                                     ? IS_WITHIN(first + i * ROW_ITEMS, SLAB_VECTORS)
                                     : depth < DEPTH;
            const uint4 ordered = in_order(load_halves(ARGUMENTS, is_real ? depth : 0, norm));
            halves[i] = is_real ? ordered : (uint4)0;
        }
        UNROLL
        for (int i = 0; i < BATCH(SLAB_VECTORS); ++i) {
            const uint vector = first + i * ROW_ITEMS;
            const uint place = vector - vector % (4 * CHUNK_VECTORS) + vector % CHUNK_VECTORS * 4 +
                               vector / CHUNK_VECTORS % 4;
            if (IS_WITHIN(vector, SLAB_VECTORS) && (ROWS * ROW_ITEMS == ITEMS || ITEM / ROW_ITEMS < ROWS))
                SLAB[OWN_ROW * SLAB_PITCH + place] = halves[i];
        }
    }
}
