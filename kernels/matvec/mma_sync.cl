// A matrix-vector product at the speed of memory, on NVIDIA's tensor cores. The rows are the instruction's
// left operand, so up to 8 cost the same as one. A tile is PASSES passes over the depth, each for BANDS bands
// of 8 columns. In a step, each of its four warps multiplies 8 chunks, a cache line, of each column.
//
// A warp copies its chunks into its own places in a ring of RING steps, and so needs no barrier for them. It
// fills the ring before it waits for its inputs.
//
// Packed weights are unpacked to f16 with the f16 scale of their block of BLOCK_CHUNKS chunks, and its zero
// if it HAS_ZEROS. Follows copy_ptx.cl and rows.cl.

#define LINE_CHUNKS (DEPTH / 8 / CHUNK_VECTORS)
#define LINE_BLOCKS (LINE_CHUNKS / BLOCK_CHUNKS)
#define TILE_COLUMNS (PASSES * BANDS * 8)

#define BAND_PLACES (2 * ITEMS)
#define PLACES (RING * BANDS * BAND_PLACES)
// Within a band. Neighbouring columns have their halves swapped, since a warp reads half of each at once.
#define PLACE_OF(column, chunk) (WARP * 64 + (column) * 8 + ((chunk) ^ (column) % 2 * 4))
#define CHUNKS ((local uint4*)scratch + ROWS_VECTORS)
// Each warp's sums, as [warp][row][column].
#define PARTIALS ((local float2*)(CHUNKS + PLACES))
#define RESULT_PAIRS (ROWS * TILE_COLUMNS / 2)
// The tile's scales and zeros. Each column's are an odd number of chunks from the next one's.
#define LINE_PITCH(bytes) ((CEIL_DIVIDE(bytes, 16) | 1) * 16)
#define SCALES ((local uchar*)(PARTIALS + 4 * RESULT_PAIRS))
#define ZEROS (SCALES + TILE_COLUMNS * LINE_PITCH(2 * LINE_BLOCKS))

#if IS_PACKED
#define WEIGHTS ((global const uint4*)levels)
#else
#define WEIGHTS ((global const uint4*)right)
#endif

// The first chunk that an item copies next, and where that step begins in the ring.
typedef struct {
    uindex_t chunk, end;
    uint step, place;
} Cursor;

FUNCTION uint next_place(uint place) {
    return place == PLACES - BANDS * BAND_PLACES ? 0 : place + BANDS * BAND_PLACES;
}

// Weights are read once, so they should not push the rest out of the L2 cache. Memory is faster in long runs.
FUNCTION void stream_chunk(local uint4* to, global const uint4* from, bool present) {
    ulong policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile(
        "cp.async.cg.shared.global.L2::cache_hint.L2::256B [%0], [%1], 16, %2, %3;" ::"r"(SHARED(to)),
        "l"(from), "r"(present ? 16 : 0), "l"(policy));
}

// Copies the tile's lines of scales or zeros, in the longest pieces that are aligned.
FUNCTION void fetch_lines(index_t tile, global const uchar* lines, uint bytes, local uchar* to) {
    const uint piece = bytes % 16 == 0 ? 16 : bytes % 4 == 0 ? 4 : 1;
    const uint end = min((index_t)TILE_COLUMNS, COLUMNS - tile * TILE_COLUMNS) * bytes;
    lines += tile * TILE_COLUMNS * bytes;
    for (uint at = ITEM * piece; at < end; at += ITEMS * piece) {
        local uchar* place = to + at / bytes * LINE_PITCH(bytes) + at % bytes;
        if (piece == 16) stream_chunk((local uint4*)place, (global const uint4*)(lines + at), true);
        if (piece == 4)
            asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(SHARED(place)), "l"(lines + at));
        if (piece == 1) *place = lines[at];
    }
}

// What lies beyond the depth or the columns becomes zeros.
FUNCTION void fetch_step(PARAMETERS, Cursor* cursor, local uchar* scratch) {
    if (PASSES == 1 ? cursor->step < STEPS : cursor->chunk < cursor->end) {
        local uint4* to = CHUNKS + cursor->place + PLACE_OF(LANE / 8, LANE % 8);
        UNROLL
        for (int column = 0; column < BANDS * 8; column += 4) {
            const bool present =
                (LINE_CHUNKS % 32 == 0 || cursor->step * 32 + WARP * 8 + LANE % 8 < LINE_CHUNKS) &&
                (COLUMNS % TILE_COLUMNS == 0 || cursor->chunk + column * LINE_CHUNKS < COLUMNS * LINE_CHUNKS);
            stream_chunk(to + column / 8 * BAND_PLACES + column % 8 * 8,
                         WEIGHTS + cursor->chunk + column * LINE_CHUNKS, present);
        }
    }
    commit_copies();
    const bool ends_pass = PASSES > 1 && cursor->step == STEPS - 1;
    cursor->chunk += ends_pass ? BANDS * 8 * LINE_CHUNKS - (STEPS - 1) * 32 : 32;
    cursor->step = ends_pass ? 0 : cursor->step + 1;
    cursor->place = next_place(cursor->place);
}

#if IS_PACKED
#define LEVEL_MASK (((1 << BITS) - 1) * 0x10001)

// A level from each half of a word becomes the low bits of an f16 of 1024, which `offset` then takes away
// with the zero. The odd levels of 4 bits are taken where they lie, as 16 times their value.
FUNCTION uint unpack_pair(uint word, int pair, uint zero, uint scale) {
    const bool is_high = BITS == 4 && pair % 2 == 1;
    const uint offset = (is_high ? 0xd400 + 16 * zero : 0xe400 + zero) * 0x10001;
    uint weights;
    asm("{ .reg .b32 t; lop3.b32 t, %1, %2, 0x64006400, 0xea; fma.rn.f16x2 t, t, %3, %4; mul.f16x2 %0, t, "
        "%5; }"
        : "=r"(weights)
        : "r"(word >> BITS * (pair - is_high)), "r"(is_high ? LEVEL_MASK << 4 : LEVEL_MASK),
          "r"(is_high ? 0x2c002c00 : 0x3c003c00), "r"(offset), "r"(scale));
    return weights;
}
#endif

// Gives a chunk as pairs of halves. `number` counts along the line of a column of the tile.
FUNCTION void unpack_chunk(uint4 chunk, uint column, uint number, local uchar* scratch, uint* pairs) {
    const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
#if IS_PACKED
    const uint block = (LINE_CHUNKS % 32 == 0 ? number : min(number, LINE_CHUNKS - 1u)) / BLOCK_CHUNKS;
    const uint scale =
        ((local const ushort*)(SCALES + column * LINE_PITCH(2 * LINE_BLOCKS)))[block] * 0x10001u;
    const uint zero = HAS_ZEROS ? ZEROS[column * LINE_PITCH(LINE_BLOCKS) + block] : 1 << (BITS - 1);
    UNROLL
    for (int i = 0; i < 4 * CHUNK_VECTORS; ++i)
        pairs[i] = unpack_pair(words[i / CHUNK_VECTORS], i % CHUNK_VECTORS, zero, scale);
#else
    UNROLL
    for (int i = 0; i < 4; ++i) pairs[i] = words[i];
#endif
}

// A vector of a row is a whole left operand, whose even words form its upper 8 rows and whose odd words the
// lower. So of a band's two sets of sums, the first is right in the upper rows and the second in the lower.
FUNCTION void multiply_step(uint place, uint pass, uint step, const StepRows* rows, local uchar* scratch,
                            float sums[][8]) {
    UNROLL
    for (int first = 0; first < 8; first += 4) {
        uint4 lefts[CHUNK_VECTORS];
        UNROLL
        for (int i = 0; i < CHUNK_VECTORS; ++i) lefts[i] = left_vector(rows, first * CHUNK_VECTORS / 4 + i);
        UNROLL
        for (int band = 0; band < BANDS; ++band) {
            uint pairs[4 * CHUNK_VECTORS];
            unpack_chunk(CHUNKS[place + band * BAND_PLACES + PLACE_OF(LANE / 4, first + LANE % 4)],
                         (pass * BANDS + band) * 8 + LANE / 4, step * 32 + WARP * 8 + first + LANE % 4,
                         scratch, pairs);
            UNROLL
            for (int i = 0; i < CHUNK_VECTORS; ++i) {
                multiply_halves(sums[band], lefts[i], pairs[4 * i], pairs[4 * i + 1]);
                multiply_halves(sums[band] + 4, lefts[i], pairs[4 * i + 2], pairs[4 * i + 3]);
            }
        }
    }
}

FUNCTION void multiply_tile(PARAMETERS, Cursor cursor, Rows* rows, local uchar* scratch) {
    NO_UNROLL
    for (uint pass = 0, place = 0; pass < PASSES; ++pass) {
        float sums[BANDS][8] = {0};
        NO_UNROLL
        for (int first = 0; first < STEPS; first += SLAB_STEPS) {
            begin_slab(ARGUMENTS, rows, pass, first, scratch);
            STEP_LOOP
            for (int step = 0; step < min(SLAB_STEPS, STEPS - first); ++step) {
                const StepRows own = take_step(ARGUMENTS, rows, step, scratch);
                AWAIT_COPIES(RING - 1);
                await_warp();
                multiply_step(place, pass, first + step, &own, scratch, sums);
                await_warp();
                fetch_step(ARGUMENTS, &cursor, scratch);
                place = next_place(place);
            }
        }
        local float2* partials = PARTIALS + WARP * RESULT_PAIRS + LANE / 4 * TILE_COLUMNS / 2 + LANE % 4;
        UNROLL
        for (int band = 0; band < BANDS; ++band)
            if (LANE / 4 < ROWS)
                partials[(pass * BANDS + band) * 4] =
                    (float2)(sums[band][0] + sums[band][6], sums[band][1] + sums[band][7]);
    }
}

#define ROW_OF(pair) ((pair) / (TILE_COLUMNS / 2))
#define COLUMN_OF(pair) (tile * TILE_COLUMNS + (pair) % (TILE_COLUMNS / 2) * 2)
#define IS_RESULT(pair) ((pair) < RESULT_PAIRS && COLUMN_OF(pair) < COLUMNS)

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uindex_t first = (tile * TILE_COLUMNS + LANE / 8) * LINE_CHUNKS + WARP * 8 + LANE % 8;
    Cursor cursor = {first, first + TILE_COLUMNS * LINE_CHUNKS, 0, 0};
#if IS_PACKED
    fetch_lines(tile, (global const uchar*)scales, 2 * LINE_BLOCKS, SCALES);
#endif
#if HAS_ZEROS
    fetch_lines(tile, zeros, LINE_BLOCKS, ZEROS);
#endif
    commit_copies();
    NO_UNROLL
    for (int step = 0; step < RING; ++step) fetch_step(ARGUMENTS, &cursor, scratch);
#if NORMALIZES && HAS_FACTORS
    prefetch_line(factors + FACTORS_AT(0, min(ITEM * 64, DEPTH - 1)));
#endif
    AWAIT_INPUTS();

    Operands operands[CEIL_DIVIDE(RESULT_PAIRS, ITEMS)];
    UNROLL
    for (int i = 0, pair = ITEM; i < CEIL_DIVIDE(RESULT_PAIRS, ITEMS); ++i, pair += ITEMS)
        operands[i] = fetch_operands(ARGUMENTS, 0, IS_RESULT(pair) ? ROW_OF(pair) : 0,
                                     IS_RESULT(pair) ? COLUMN_OF(pair) : 0);
    Rows rows = open_rows(ARGUMENTS, (local float*)PARTIALS, scratch);
    AWAIT_COPIES(RING);
    barrier(CLK_LOCAL_MEM_FENCE);
    multiply_tile(ARGUMENTS, cursor, &rows, scratch);

    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0, pair = ITEM; i < CEIL_DIVIDE(RESULT_PAIRS, ITEMS); ++i, pair += ITEMS) {
        if (!IS_RESULT(pair)) continue;
        local const float2* parts = PARTIALS + pair;
        const float2 sum =
            parts[0] + parts[RESULT_PAIRS] + (parts[2 * RESULT_PAIRS] + parts[3 * RESULT_PAIRS]);
        finish_result(ARGUMENTS, 0, ROW_OF(pair), COLUMN_OF(pair), sum, operands[i]);
    }
}
