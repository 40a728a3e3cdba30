// A matrix-vector product at the speed of memory, on NVIDIA's tensor cores. The rows are the instruction's
// left operand, so up to 8 cost the same as one. A tile is PASSES passes over the depth, each for BANDS bands
// of 8 columns. In a step, each of its 128 items multiplies one chunk of 16 bytes for each band.
//
// An item copies the chunks that it will multiply into its own places in a ring of RING steps, and so needs
// no barrier for them. It fills the ring, and asks the L2 cache for CACHED_BYTES of the tile, before it waits
// for its inputs. The rows go to local memory as halves, in slabs of SLAB_STEPS steps, each by ROW_ITEMS
// items.
//
// Weights have BITS bits. Packed ones are unpacked to f16 with the f16 scale of their BLOCK, and the zero if
// it HAS_ZEROS. No chunk spans two blocks. Follows matvec.cl, copy_ptx.cl and warp_halves.cl.

#define CHUNK_DEPTH (128 / BITS)
#define CHUNK_VECTORS (CHUNK_DEPTH / 8)
#define STEP_DEPTH (16 * CHUNK_DEPTH)
#define STEPS CEIL_DIVIDE(DEPTH, STEP_DEPTH)
#define SLAB_VECTORS (SLAB_STEPS * STEP_DEPTH / 8)
// Half a line of banks lies between two rows.
#define SLAB_PITCH (SLAB_VECTORS + 4)
#define PASS_COLUMNS (BANDS * 8)

#define PLACE(turn, band) (((turn) % RING * BANDS + (band)) * ITEMS + ITEM)
#define PLACES (RING * BANDS * ITEMS)
#define SLAB ((local uint4*)scratch)
#define CHUNKS (SLAB + ROWS * SLAB_PITCH)
#define PARTIALS ((local float2*)(CHUNKS + PLACES))
// The aligned words that hold each chunk's scale and zero.
#define SCALE_WORDS ((local uint*)(PARTIALS + BANDS * ITEMS))
#define ZERO_WORDS (SCALE_WORDS + PLACES)

#if IS_PACKED
#define WEIGHTS ((global const uint4*)levels)
#else
#define WEIGHTS ((global const uint4*)right)
#endif

#define DEPTH_OF(step) ((step) * STEP_DEPTH + (WARP * 4 + LANE % 4) * CHUNK_DEPTH)

// Of the item's chunk among all weights. A turn counts the steps of all passes.
FUNCTION uindex_t position_of(PARAMETERS, index_t tile, uint turn, int band) {
    const index_t column = (tile * PASSES + turn / STEPS) * PASS_COLUMNS + band * 8 + LANE / 4;
    return min(column, (index_t)COLUMNS - 1) * DEPTH + min((int)DEPTH_OF(turn % STEPS), DEPTH - CHUNK_DEPTH);
}

FUNCTION void copy_word(local uint* to, global const uint* from, bool present) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(SHARED(to)), "l"(from),
                 "r"(present ? 4 : 0));
}

FUNCTION void fetch_weights(PARAMETERS, index_t tile, uint turn, local uchar* scratch) {
    const bool present = DEPTH % STEP_DEPTH == 0 || DEPTH_OF(turn % STEPS) < DEPTH;
    UNROLL
    for (int band = 0; band < BANDS && turn < PASSES * STEPS; ++band) {
        const uindex_t position = position_of(ARGUMENTS, tile, turn, band);
        copy_chunk((local uchar*)(CHUNKS + PLACE(turn, band)), WEIGHTS + position / CHUNK_DEPTH, present);
#if IS_PACKED
        copy_word(SCALE_WORDS + PLACE(turn, band), (global const uint*)scales + position / BLOCK / 2,
                  present);
#endif
#if HAS_ZEROS
        copy_word(ZERO_WORDS + PLACE(turn, band), (global const uint*)zeros + position / BLOCK / 4, present);
#endif
    }
    commit_copies();
}

FUNCTION void cache_weights(PARAMETERS, index_t tile) {
    const uindex_t first = tile * PASSES * PASS_COLUMNS * (DEPTH / CHUNK_DEPTH);
    const uindex_t end = min(first + CACHED_BYTES / 16, (uindex_t)COLUMNS * (DEPTH / CHUNK_DEPTH));
    for (uindex_t chunk = first + ITEM * 8; chunk < end; chunk += ITEMS * 8) prefetch_line(WEIGHTS + chunk);
}

#define OWN_ROW min(ITEM / ROW_ITEMS, ROWS - 1)

// What the item's row is multiplied by. Doing that before the rounding keeps the halves in range.
FUNCTION float measure_row(PARAMETERS, local float* partials) {
    float8 squares = 0;
    _Pragma("unroll 8") for (int depth = ITEM % ROW_ITEMS * 8; depth < DEPTH; depth += ROW_ITEMS * 8) {
#if HAS_FACTORS
        asm volatile("prefetch.global.L1 [%0];" ::"l"(factors + FACTORS_AT(OWN_ROW, depth)));
#endif
        const float8 values = LOAD_LEFT(8, OWN_ROW, depth);
        squares += values * values;
    }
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

// The halves take the order in which `unpack_pair` gives levels. The vectors that four neighbouring lanes
// read at once lie side by side.
FUNCTION void stage_rows(PARAMETERS, int first_depth, float norm, local uchar* scratch) {
    _Pragma("unroll 8") for (uint vector = ITEM % ROW_ITEMS; vector < SLAB_VECTORS; vector += ROW_ITEMS) {
        const int depth = min(first_depth + (int)vector * 8, DEPTH - 8);
        float8 values = LOAD_LEFT(8, OWN_ROW, depth) * norm * LOAD_FACTORS(8, OWN_ROW, depth);
        if (DEPTH % (SLAB_VECTORS * 8) != 0 && first_depth + vector * 8 >= DEPTH) values = 0;
        values = BITS == 4 ? values.s04152637 : BITS == 8 ? values.s02134657 : values;
        const uint place =
            vector - vector % (4 * CHUNK_VECTORS) + vector % CHUNK_VECTORS * 4 + vector / CHUNK_VECTORS % 4;
        if (ITEM / ROW_ITEMS < ROWS) SLAB[OWN_ROW * SLAB_PITCH + place] = NARROW(HALF, 8, values);
    }
}

#if IS_PACKED
// A level from each half of a word becomes the low bits of an f16 of 1024, as the zero has.
FUNCTION uint unpack_pair(uint word, int pair, uint zero, uint scale) {
    uint weights;
    asm("{ .reg .b32 t; lop3.b32 t, %1, %2, 0x64006400, 0xea; sub.f16x2 t, t, %3; mul.f16x2 %0, t, %4; }"
        : "=r"(weights)
        : "r"(word >> BITS * pair), "n"(((1 << BITS) - 1) * 0x10001), "r"(zero), "r"(scale));
    return weights;
}
#endif

// Gives the item's chunk as pairs of halves.
FUNCTION void take_chunk(PARAMETERS, index_t tile, uint turn, int band, local uchar* scratch, uint* pairs) {
    const uint4 chunk = CHUNKS[PLACE(turn, band)];
    const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
#if IS_PACKED
    const uint block = position_of(ARGUMENTS, tile, turn, band) / BLOCK;
    const uint scale = ((local const ushort*)(SCALE_WORDS + PLACE(turn, band)))[block % 2] * 0x10001u;
#if HAS_ZEROS
    const uint zero = (0x6400u + ((local const uchar*)(ZERO_WORDS + PLACE(turn, band)))[block % 4]) * 0x10001;
#else
    const uint zero = (0x6400u + (1 << (BITS - 1))) * 0x10001;
#endif
    UNROLL
    for (int i = 0; i < 4 * CHUNK_VECTORS; ++i)
        pairs[i] = unpack_pair(words[i / CHUNK_VECTORS], i % CHUNK_VECTORS, zero, scale);
#else
    UNROLL
    for (int i = 0; i < 4; ++i) pairs[i] = words[i];
#endif
}

// Each band has two sets of sums, so that an instruction need not wait for the one before.
FUNCTION void multiply_step(PARAMETERS, index_t tile, uint turn, int step, local uchar* scratch,
                            float sums[][8]) {
    local const uint4* row = SLAB + min(LANE / 4, ROWS - 1) * SLAB_PITCH + LANE % 4;
    uint4 lefts[CHUNK_VECTORS];
    UNROLL
    for (int i = 0; i < CHUNK_VECTORS; ++i)
        lefts[i] = row[((step % SLAB_STEPS * 4 + WARP) * CHUNK_VECTORS + i) * 4];
    UNROLL
    for (int band = 0; band < BANDS; ++band) {
        uint pairs[4 * CHUNK_VECTORS];
        take_chunk(ARGUMENTS, tile, turn, band, scratch, pairs);
        UNROLL
        for (int i = 0; i < CHUNK_VECTORS; ++i) {
            multiply_halves(sums[band], (uint4)(lefts[i].x, 0, lefts[i].y, 0), pairs[4 * i],
                            pairs[4 * i + 1]);
            multiply_halves(sums[band] + 4, (uint4)(lefts[i].z, 0, lefts[i].w, 0), pairs[4 * i + 2],
                            pairs[4 * i + 3]);
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    for (uint turn = 0; turn < min(RING - 1, PASSES * STEPS); ++turn)
        fetch_weights(ARGUMENTS, tile, turn, scratch);
    for (uint turn = PASSES * STEPS; turn < RING - 1; ++turn) commit_copies();
    cache_weights(ARGUMENTS, tile);
#if NORMALIZES && HAS_FACTORS
    for (int depth = ITEM * 32; depth < DEPTH; depth += ITEMS * 32)
        prefetch_line(factors + FACTORS_AT(0, depth));
#endif
    AWAIT_INPUTS();
    const float norm = NORMALIZES ? measure_row(ARGUMENTS, (local float*)PARTIALS) : 1;

    NO_UNROLL
    for (uint pass = 0, turn = 0; pass < PASSES; ++pass) {
        // Warp number i finishes band number i.
        const index_t row = LANE / 4,
                      column = (tile * PASSES + pass) * PASS_COLUMNS + WARP * 8 + LANE % 4 * 2;
        const bool stores = WARP < BANDS && row < ROWS && column < COLUMNS;
        const Operands operands = fetch_operands(ARGUMENTS, 0, stores ? row : 0, stores ? column : 0);

        float sums[BANDS][8] = {0};
        NO_UNROLL
        for (int first = 0; first < STEPS; first += SLAB_STEPS) {
            if (pass == 0 || SLAB_STEPS < STEPS) {
                if (first > 0) barrier(CLK_LOCAL_MEM_FENCE);
                stage_rows(ARGUMENTS, first * STEP_DEPTH, norm, scratch);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            _Pragma("unroll 2") for (int step = first; step < min(first + SLAB_STEPS, STEPS);
                                     ++step, ++turn) {
                AWAIT_COPIES(RING - 2);
                fetch_weights(ARGUMENTS, tile, turn + RING - 1, scratch);
                multiply_step(ARGUMENTS, tile, turn, step, scratch, sums);
            }
        }

        UNROLL
        for (int band = 0; band < BANDS; ++band)
            PARTIALS[band * ITEMS + ITEM] =
                (float2)(sums[band][0] + sums[band][4], sums[band][1] + sums[band][5]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (!stores) continue;
        local const float2* parts = PARTIALS + WARP * ITEMS + LANE;
        finish_result(ARGUMENTS, 0, row, column, parts[0] + parts[32] + (parts[64] + parts[96]), operands);
    }
}
