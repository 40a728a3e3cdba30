// A contraction for any GPU. A group makes TILE_ROWS x TILE_COLUMNS results from K tiles of TILE_DEPTH that
// pass through local memory, the next being fetched while the last is multiplied. An item keeps
// ROW_BLOCKS x COLUMN_BLOCKS blocks of 4 x 4 sums, spread so that neighbours read neighbouring vectors.
// The operands are aligned runs of LEFT_WIDTH and RIGHT_WIDTH along the depth.
//
// A small tile would leave a group few items, so SPLIT_K teams share out the depth of each K tile and add up
// their sums in the end. With two STAGES of local memory a step needs one barrier, and with one it needs two.
//
// With PAIRS, two f16 that follow each other along the depth stay one word until they are multiplied, which
// some GPUs do in one instruction. The widths and TILE_DEPTH then count words. Products and sums are still
// f32.

#define SUMS VECTOR(ACCUMULATOR, 4)
#define multiply_add_f32(factor, values, sums) ((factor) * (values) + (sums))
#define multiply_add_i32(factor, values, sums) mad24((int4)(factor), values, sums)

#if PAIRS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define LEFT_WORD f32
#define RIGHT_WORD f32
#define MULTIPLY_ADD multiply_add_pairs

FUNCTION float4 multiply_add_pairs(float factor, float4 values, float4 sums) {
    const half2 factors = as_half2(factor);
    const half8 pairs = as_half8(values);
    return (float)factors.y * convert_float4(pairs.odd) +
           ((float)factors.x * convert_float4(pairs.even) + sums);
}
#else
#define LEFT_WORD LEFT_TYPE
#define RIGHT_WORD RIGHT_TYPE
#define MULTIPLY_ADD PASTE(multiply_add_, ACCUMULATOR)
#endif
#define WORD_DEPTH (PAIRS ? 2 : 1)

#define TEAM_ITEMS (ITEMS / SPLIT_K)
#define TEAM_DEPTH (TILE_DEPTH / SPLIT_K)
#define TEAM (SPLIT_K == 1 ? 0 : ITEM / TEAM_ITEMS)
#define ITEMS_ACROSS (TILE_COLUMNS / 4 / COLUMN_BLOCKS)
#define ITEMS_DOWN (TEAM_ITEMS / ITEMS_ACROSS)
#define ACROSS (ITEM % ITEMS_ACROSS)
#define DOWN (ITEM % TEAM_ITEMS / ITEMS_ACROSS)
#define ROW_OF(i) (((i) / 4 * ITEMS_DOWN + DOWN) * 4 + (i) % 4)
#define COLUMN_OF(block) (((block) * ITEMS_ACROSS + ACROSS) * 4)

// Up to 8 neighbouring items fetch neighbouring vectors of a line. A round is one such run of every line.
#define RUN(width) (TILE_DEPTH / width < 8 ? TILE_DEPTH / width : 8)
#define FETCHES(lines, width) CEIL_DIVIDE(lines* TILE_DEPTH / width, ITEMS)
#define FETCH_RUN(fetch, width) ((fetch) * (ITEMS / RUN(width)) + ITEM % ITEMS / RUN(width))
#define FETCH_LINE(fetch, lines, width) (FETCH_RUN(fetch, width) % lines)
#define FETCH_DEPTH(fetch, lines, width)                                                                     \
    ((FETCH_RUN(fetch, width) / lines * RUN(width) + ITEM % RUN(width)) * width)
#define IS_FETCHED(fetch, lines, width)                                                                      \
    (lines * TILE_DEPTH / width % ITEMS == 0 || FETCH_DEPTH(fetch, lines, width) < TILE_DEPTH)

// A K tile is stored depth by depth. The gaps spread the transposing stores of a run over the banks.
#define PLACE(depth, lines, width) ((depth) * lines + (depth) / width * (32 / RUN(width) % 32))
#define LEFT_ELEMENTS (TILE_DEPTH * (TILE_ROWS + 4))
#define K_TILE(step)                                                                                         \
    ((local ACCUMULATOR*)scratch +                                                                           \
     ((step) & (STAGES - 1)) * (LEFT_ELEMENTS + TILE_DEPTH * (TILE_COLUMNS + 4)))

#define PUT(k_tile, lines, type, width, fetched)                                                             \
    UNROLL                                                                                                   \
    for (int fetch = 0; fetch < FETCHES(lines, width); ++fetch) {                                            \
        float lanes[width];                                                                                  \
        TO_LANES(width, WIDEN(type, width, fetched[fetch]), lanes);                                          \
        local ACCUMULATOR* first = (k_tile) + PLACE(FETCH_DEPTH(fetch, lines, width), lines, width) +        \
                                   FETCH_LINE(fetch, lines, width);                                          \
        if (IS_FETCHED(fetch, lines, width)) UNROLL                                                          \
        for (int lane = 0; lane < width; ++lane) first[lane * lines] = lanes[lane];                          \
    }

FUNCTION void multiply_k_tile(local const ACCUMULATOR* k_tile, SUMS sums[][COLUMN_BLOCKS]) {
    local const SUMS* lefts =
        (local const SUMS*)(k_tile + TEAM * PLACE(TEAM_DEPTH, TILE_ROWS, LEFT_WIDTH)) + DOWN;
    local const SUMS* rights =
        (local const SUMS*)(k_tile + LEFT_ELEMENTS + TEAM * PLACE(TEAM_DEPTH, TILE_COLUMNS, RIGHT_WIDTH)) +
        ACROSS;
    UNROLL
    for (int depth = 0; depth < TEAM_DEPTH; ++depth) {
        SUMS factors[ROW_BLOCKS];
        UNROLL
        for (int block = 0; block < ROW_BLOCKS; ++block)
            factors[block] = lefts[PLACE(depth, TILE_ROWS, LEFT_WIDTH) / 4 + block * ITEMS_DOWN];
        UNROLL
        for (int block = 0; block < COLUMN_BLOCKS; ++block) {
            const SUMS values = rights[PLACE(depth, TILE_COLUMNS, RIGHT_WIDTH) / 4 + block * ITEMS_ACROSS];
            UNROLL
            for (int i = 0; i < ROW_BLOCKS * 4; ++i) {
                const SUMS four = factors[i / 4];
                const ACCUMULATOR factor = i % 4 == 0   ? four.x
                                           : i % 4 == 1 ? four.y
                                           : i % 4 == 2 ? four.z
                                                        : four.w;
                sums[i][block] = MULTIPLY_ADD(factor, values, sums[i][block]);
            }
        }
    }
}

typedef struct {
    index_t batch, first_row, first_column;
} Corner;

FUNCTION void store_within(PARAMETERS, Corner corner, int row, int column, SUMS sums) {
    if (corner.first_row + row < ROWS && corner.first_column + column < COLUMNS)
        store_result(ARGUMENTS, corner.batch, corner.first_row + row, corner.first_column + column, sums);
}

#define TILE_VECTORS (TILE_ROWS * TILE_COLUMNS / 4)

FUNCTION void store_tile(PARAMETERS, Corner corner, SUMS sums[][COLUMN_BLOCKS], local SUMS* shares) {
    UNROLL
    for (int i = 0; i < ROW_BLOCKS * 4; ++i) {
        UNROLL
        for (int block = 0; block < COLUMN_BLOCKS; ++block) {
            if (SPLIT_K == 1)
                store_within(ARGUMENTS, corner, ROW_OF(i), COLUMN_OF(block), sums[i][block]);
            else
                shares[TEAM * TILE_VECTORS + (ROW_OF(i) * TILE_COLUMNS + COLUMN_OF(block)) / 4] =
                    sums[i][block];
        }
    }
#if SPLIT_K > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int first = 0; first < TILE_VECTORS; first += ITEMS) {
        const int vector = first + ITEM;
        if (TILE_VECTORS % ITEMS != 0 && vector >= TILE_VECTORS) break;
        SUMS total = shares[vector];
        UNROLL
        for (int team = 1; team < SPLIT_K; ++team) total += shares[team * TILE_VECTORS + vector];
        store_within(ARGUMENTS, corner, vector * 4 / TILE_COLUMNS, vector * 4 % TILE_COLUMNS, total);
    }
#endif
}

#define LEFT_FETCHES FETCHES(TILE_ROWS, LEFT_WIDTH)
#define RIGHT_FETCHES FETCHES(TILE_COLUMNS, RIGHT_WIDTH)

typedef struct {
    VECTOR(LEFT_WORD, LEFT_WIDTH) lefts[LEFT_FETCHES];
    VECTOR(RIGHT_WORD, RIGHT_WIDTH) rights[RIGHT_FETCHES];
} Fetched;

FUNCTION Fetched fetch_k_tile(PARAMETERS, Corner corner, const Row* rows, index_t first_word) {
    Fetched fetched = {0};
    UNROLL
    for (int fetch = 0; fetch < LEFT_FETCHES; ++fetch) {
        const index_t depth = (first_word + FETCH_DEPTH(fetch, TILE_ROWS, LEFT_WIDTH)) * WORD_DEPTH;
        global const LEFT_TYPE* address;
        if (locate_left(ARGUMENTS, rows[fetch], depth, &address) && depth < DEPTH)
            fetched.lefts[fetch] = STORED(LEFT_WORD, LEFT_WIDTH, address);
    }
    UNROLL
    for (int fetch = 0; fetch < RIGHT_FETCHES; ++fetch) {
        const index_t depth = (first_word + FETCH_DEPTH(fetch, TILE_COLUMNS, RIGHT_WIDTH)) * WORD_DEPTH;
        const index_t column =
            min(corner.first_column + FETCH_LINE(fetch, TILE_COLUMNS, RIGHT_WIDTH), (index_t)COLUMNS - 1);
        if (depth < DEPTH)
            fetched.rights[fetch] =
                STORED(RIGHT_WORD, RIGHT_WIDTH, right + RIGHT_AT(corner.batch, column, depth));
    }
    return fetched;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t tiles_across = TILES_ACROSS(TILE_COLUMNS), tiles_down = TILES_DOWN(TILE_ROWS);
    const Corner corner = {tile / tiles_across / tiles_down, tile / tiles_across % tiles_down * TILE_ROWS,
                           tile % tiles_across * TILE_COLUMNS};

    // Rows and columns beyond the edge repeat the last one, and are not stored.
    Row rows[LEFT_FETCHES];
    UNROLL
    for (int fetch = 0; fetch < LEFT_FETCHES; ++fetch)
        rows[fetch] =
            locate_row(ARGUMENTS, corner.batch,
                       min(corner.first_row + FETCH_LINE(fetch, TILE_ROWS, LEFT_WIDTH), (index_t)ROWS - 1));

    SUMS sums[ROW_BLOCKS * 4][COLUMN_BLOCKS] = {0};
    const index_t steps = CEIL_DIVIDE(DEPTH, TILE_DEPTH * WORD_DEPTH);
    NO_UNROLL
    for (index_t step = 0; step <= steps; ++step) {
        const Fetched fetched = fetch_k_tile(ARGUMENTS, corner, rows, step * TILE_DEPTH);
        if (step > 0) multiply_k_tile(K_TILE(step - 1), sums);
#if STAGES == 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        if (step < steps) {
            PUT(K_TILE(step), TILE_ROWS, LEFT_WORD, LEFT_WIDTH, fetched.lefts)
            PUT(K_TILE(step) + LEFT_ELEMENTS, TILE_COLUMNS, RIGHT_WORD, RIGHT_WIDTH, fetched.rights)
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    store_tile(ARGUMENTS, corner, sums, (local SUMS*)scratch);
}
