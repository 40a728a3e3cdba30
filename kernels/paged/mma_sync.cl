// Paged flash attention on NVIDIA's tensor cores. A row is one head of one token, and a tile has rows that
// share a head of keys. Its four warps form ROW_WARPS bands of 16 rows, and those of one band share out each
// block of 64 keys. Blocks arrive through a ring of STAGES. Up to SPLITS groups share a long context, and the
// last to finish joins their sums.
//
// If it APPENDS, there is one new token and one tile of rows. The past is then as good as weights, and loads
// while the group waits for its inputs. HEAD_WIDTH is a multiple of 16 and at most ITEMS, and PAGE_SIZE is
// one of 64. Follows paged.cl, copy_ptx.cl and warp_halves.cl.

#define KEY_WARPS (4 / ROW_WARPS)
#define WARP_KEYS (64 / KEY_WARPS)
#define TILE_ROWS (16 * ROW_WARPS)
#define ALL_ROWS (TOKENS * GROUP_HEADS)
#define LINE_CHUNKS (HEAD_WIDTH / 8)

// Local memory holds lines of halves, a chunk apart so that ldmatrix meets no conflict: the queries, and each
// stage's keys and values. In the end it holds shares.
#define LINE(number) (scratch + (number) * (LINE_CHUNKS + 1) * 16)
#define KEY_LINE(block, number) LINE(TILE_ROWS + (block) % STAGES * 128 + (number))
// What some keys add to a row: its sums, and then their peak and total.
#define SHARE_VECTORS (HEAD_WIDTH / 4 + 1)

typedef struct {
    index_t sequence, first_row;
    int head, rows, length;
    // The end of the keys that the tile sees, and this group's blocks of them.
    int end, first_block, end_block;
    int split, splits;
} Work;

FUNCTION Work work_of(PARAMETERS, uindex_t tile) {
    const uindex_t heads = SEQUENCES * KEY_HEADS, row_tiles = CEIL_DIVIDE(ALL_ROWS, TILE_ROWS);
    Work work;
    work.head = tile % KEY_HEADS;
    work.sequence = tile % heads / KEY_HEADS;
    work.split = tile / heads % SPLITS;
    // The last rows see the most, so they start first.
    work.first_row = (row_tiles - 1 - tile / heads / SPLITS) * TILE_ROWS;
    work.rows = APPENDS ? GROUP_HEADS : min((index_t)TILE_ROWS, ALL_ROWS - work.first_row);
    work.length = length_of(ARGUMENTS, work.sequence);
    work.end = work.length < 0 ? 0 : work.length + (work.first_row + work.rows - 1) / GROUP_HEADS + 1;
    const int first =
        work.length < 0 ? 0 : FIRST_SEEN(work.length + (int)(work.first_row / GROUP_HEADS)) / 64;
    const int blocks = CEIL_DIVIDE(work.end, 64) - first;
    const int each = max(CEIL_DIVIDE(blocks, SPLITS), min(STAGES, 2));
    work.splits = max(CEIL_DIVIDE(blocks, each), 1);
    work.first_block = first + work.split * each;
    work.end_block = min(work.first_block + each, first + blocks);
    return work;
}

#define TOKEN_OF(work, row) ((int)((uindex_t)(work.first_row + (row)) / GROUP_HEADS))
#define HEAD_OF(work, row) (work.head * GROUP_HEADS + (int)((uindex_t)(work.first_row + (row)) % GROUP_HEADS))

// Positions beyond the end become zeros. That of a token which this group appends is left alone.
FUNCTION void fetch_block(PARAMETERS, Work work, int block, local uchar* scratch) {
    if (block < work.end_block) {
        const index_t place = locate_key(ARGUMENTS, work.sequence, work.head, block * 64);
        UNROLL
        for (int i = 0; i < 64 * LINE_CHUNKS / ITEMS; ++i) {
            const int chunk = i * ITEMS + ITEM, line = chunk / LINE_CHUNKS;
            if (APPENDS && block * 64 + line == work.length) continue;
            const bool present = place >= 0 && block * 64 + line < work.end;
            global const CACHE_TYPE* from = cache + max(place, (index_t)0) + chunk * 8;
            copy_chunk(KEY_LINE(block, line) + chunk % LINE_CHUNKS * 16, from, present);
            copy_chunk(KEY_LINE(block, 64 + line) + chunk % LINE_CHUNKS * 16, from + VALUE_DISTANCE, present);
        }
    }
    commit_copies();
}

FUNCTION void cache_block(PARAMETERS, Work work, int block) {
    const index_t place = max(locate_key(ARGUMENTS, work.sequence, work.head, block * 64), (index_t)0);
    if (ITEM >= HEAD_WIDTH) return;
    prefetch_line(cache + place + ITEM * 64);
    prefetch_line(cache + place + VALUE_DISTANCE + ITEM * 64);
}

FUNCTION void stage_queries(PARAMETERS, Work work, local uchar* scratch) {
    _Pragma("unroll 16") for (int i = 0; i < TILE_ROWS * HEAD_WIDTH / ITEMS; ++i) {
        const int element = i * ITEMS + ITEM, column = element % HEAD_WIDTH;
        // Rows beyond the edge are not stored, so they may hold anything.
        if (APPENDS && i * ITEMS >= GROUP_HEADS * HEAD_WIDTH) break;
        const int row = min(element / HEAD_WIDTH, work.rows - 1), token = TOKEN_OF(work, row);
        const float rotated = new_query(ARGUMENTS, work.sequence * TOKENS + token, HEAD_OF(work, row),
                                        work.length + token, column);
        ((local HALF*)LINE(element / HEAD_WIDTH))[column] = NARROW(HALF, 1, rotated);
    }
}

// A lane's part of two rows, which lie 8 apart. Scores count in powers of two.
typedef struct {
    float sums[HEAD_WIDTH / 2], peaks[2], totals[2];
} Rows;

#define FIRST_ROW (WARP / KEY_WARPS * 16)
#define FIRST_KEY (WARP % KEY_WARPS * WARP_KEYS)

FUNCTION void score_block(int block, local uchar* scratch, float* scores) {
    UNROLL
    for (int slice = 0; slice < HEAD_WIDTH / 16; ++slice) {
        uint queries[4], keys[4];
        LOAD_MATRICES(queries, LINE(FIRST_ROW + LANE % 16) + slice * 32 + LANE / 16 * 16);
        const uint4 left = (uint4)(queries[0], queries[1], queries[2], queries[3]);
        UNROLL
        for (int i = 0; i < WARP_KEYS / 16; ++i) {
            LOAD_MATRICES(keys, KEY_LINE(block, FIRST_KEY + i * 16 + LANE % 8 + LANE / 16 * 8) + slice * 32 +
                                    LANE / 8 % 2 * 16);
            multiply_halves(scores + i * 8, left, keys[0], keys[1]);
            multiply_halves(scores + i * 8 + 4, left, keys[2], keys[3]);
        }
    }
}

// Turns the scores of one of the lane's rows into weights.
FUNCTION void weigh_scores(int block, int position, int part, float* scores, Rows* rows) {
    float peak = rows->peaks[part];
    UNROLL
    for (int i = 0; i < WARP_KEYS / 4; ++i) {
        const int key = block * 64 + FIRST_KEY + i / 2 * 8 + LANE % 4 * 2 + i % 2;
        float* score = scores + i / 2 * 4 + part * 2 + i % 2;
        *score = key > position || key < FIRST_SEEN(position) ? -INFINITY : SCORE_OF(*score) * M_LOG2E_F;
        peak = fmax(peak, *score);
    }
    peak = fmax(peak, from_lane_at(peak, 1));
    peak = fmax(peak, from_lane_at(peak, 2));
    const float decay = fast_exp2_1(rows->peaks[part] - peak, 0);
    rows->peaks[part] = peak;
    rows->totals[part] *= decay;
    UNROLL
    for (int i = 0; i < WARP_KEYS / 4; ++i) {
        float* score = scores + i / 2 * 4 + part * 2 + i % 2;
        rows->totals[part] += * score = fast_exp2_1(*score - peak, 0);
    }
    UNROLL
    for (int i = 0; i < HEAD_WIDTH / 4; ++i) rows->sums[i / 2 * 4 + part * 2 + i % 2] *= decay;
}

FUNCTION void add_values(int block, local uchar* scratch, const float* weights, Rows* rows) {
    UNROLL
    for (int i = 0; i < WARP_KEYS / 16; ++i, weights += 8) {
        const uint4 left = (uint4)(pair_of(weights[0], weights[1]), pair_of(weights[2], weights[3]),
                                   pair_of(weights[4], weights[5]), pair_of(weights[6], weights[7]));
        UNROLL
        for (int slice = 0; slice < HEAD_WIDTH / 16; ++slice) {
            uint values[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(values[0]), "=r"(values[1]), "=r"(values[2]), "=r"(values[3])
                         : "r"(SHARED(KEY_LINE(block, 64 + FIRST_KEY + i * 16 + LANE % 16) + slice * 32 +
                                      LANE / 16 * 16)));
            multiply_halves(rows->sums + slice * 8, left, values[0], values[1]);
            multiply_halves(rows->sums + slice * 8 + 4, left, values[2], values[3]);
        }
    }
}

// The shares lie by row, and then by the warp whose keys they are from.
FUNCTION void write_shares(Work work, const Rows* rows, local float4* shares) {
    UNROLL
    for (int part = 0; part < 2; ++part) {
        float total = rows->totals[part];
        total += from_lane_at(total, 1);
        total += from_lane_at(total, 2);
        const int row = FIRST_ROW + part * 8 + LANE / 4;
        if (row >= work.rows) continue;
        local float2* share = (local float2*)(shares + (row * KEY_WARPS + WARP % KEY_WARPS) * SHARE_VECTORS);
        UNROLL
        for (int i = 0; i < LINE_CHUNKS; ++i)
            share[i * 4 + LANE % 4] =
                (float2)(rows->sums[i * 4 + part * 2], rows->sums[i * 4 + part * 2 + 1]);
        if (LANE % 4 == 0) share[HEAD_WIDTH / 2] = (float2)(rows->peaks[part], total);
    }
}

typedef struct {
    float4 sums;
    float peak, total;
} Joined;

FUNCTION Joined join(Joined joined, float4 sums, float2 peak_and_total) {
    const float peak = fmax(joined.peak, peak_and_total.x);
    const float decay = fast_exp2_1(joined.peak - peak, 0), weight = fast_exp2_1(peak_and_total.x - peak, 0);
    const Joined both = {joined.sums * decay + sums * weight, peak,
                         joined.total * decay + peak_and_total.y * weight};
    return both;
}

FUNCTION void store_joined(PARAMETERS, Work work, int row, int vector, Joined joined) {
    store_result(ARGUMENTS, work.sequence * TOKENS + TOKEN_OF(work, row), HEAD_OF(work, row), vector * 4,
                 joined.sums * (joined.total == 0 ? 0 : native_recip(joined.total)));
}

#define FOR_RESULTS(work, row, vector)                                                                       \
    for (int result = ITEM, row, vector;                                                                     \
         row = result / (HEAD_WIDTH / 4), vector = result % (HEAD_WIDTH / 4), row < work.rows;               \
         result += ITEMS)

#if SPLITS > 1
#define SPLIT_SHARE(work, row, split)                                                                        \
    ((global float4*)partials +                                                                              \
     ((work.sequence * HEADS + HEAD_OF(work, row)) * SPLITS + (split)) * SHARE_VECTORS)

FUNCTION void join_splits(PARAMETERS, Work work, local int* is_last) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0)
        *is_last = count_arrival(counters + work.sequence * KEY_HEADS + work.head, work.splits - 1) ==
                   work.splits - 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*is_last) return;
    FOR_RESULTS(work, row, vector) {
        Joined joined = {(float4)0, -FLT_MAX, 0};
        for (int first = 0; first < work.splits; first += 12) {
            float4 sums[12];
            float2 ends[12];
            UNROLL
            for (int i = 0; i < 12; ++i) {
                global const float4* share = SPLIT_SHARE(work, row, min(first + i, work.splits - 1));
                sums[i] = share[vector];
                ends[i] = *(global const float2*)(share + HEAD_WIDTH / 4);
            }
            UNROLL
            for (int i = 0; i < 12; ++i)
                joined = join(joined, sums[i],
                              (float2)(first + i < work.splits ? ends[i].x : -INFINITY, ends[i].y));
        }
        store_joined(ARGUMENTS, work, row, vector, joined);
    }
}
#endif

FUNCTION void finish_rows(PARAMETERS, Work work, const Rows* rows, local float4* shares) {
    write_shares(work, rows, shares);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_RESULTS(work, row, vector) {
        Joined joined = {(float4)0, -FLT_MAX, 0};
        UNROLL
        for (int warp = 0; warp < KEY_WARPS; ++warp) {
            local const float4* share = shares + (row * KEY_WARPS + warp) * SHARE_VECTORS;
            joined = join(joined, share[vector], share[HEAD_WIDTH / 4].xy);
        }
        if (work.splits == 1) store_joined(ARGUMENTS, work, row, vector, joined);
#if SPLITS > 1
        global float4* share = SPLIT_SHARE(work, row, work.split);
        share[vector] = joined.sums;
        if (vector == 0) share[HEAD_WIDTH / 4] = (float4)(joined.peak, joined.total, 0, 0);
#endif
    }
#if SPLITS > 1
    if (work.splits > 1) join_splits(ARGUMENTS, work, (local int*)shares);
#endif
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const Work work = work_of(ARGUMENTS, tile);
    if (!APPENDS) AWAIT_INPUTS();
    NO_UNROLL
    for (int stage = 0; stage < STAGES; ++stage)
        fetch_block(ARGUMENTS, work, work.first_block + stage, scratch);
    const index_t own_place = APPENDS ? locate_key(ARGUMENTS, work.sequence, work.head, work.length) : -1;
    if (APPENDS && work.first_block + STAGES < work.end_block)
        cache_block(ARGUMENTS, work, work.first_block + STAGES);
    if (APPENDS) AWAIT_INPUTS();
    if (work.split >= work.splits) return;

    const float2 own =
        APPENDS ? new_key_and_value(ARGUMENTS, work.sequence, work.head, work.length, ITEM % HEAD_WIDTH)
                : (float2)0;
    stage_queries(ARGUMENTS, work, scratch);
    Rows rows = {{0}, {-FLT_MAX, -FLT_MAX}, {0}};
    NO_UNROLL
    for (int block = work.first_block; block < work.end_block; ++block) {
        if (APPENDS && block == work.length / 64 && ITEM < HEAD_WIDTH) {
            ((local HALF*)KEY_LINE(block, work.length % 64))[ITEM] = NARROW(HALF, 1, own.x);
            ((local HALF*)KEY_LINE(block, 64 + work.length % 64))[ITEM] = NARROW(HALF, 1, own.y);
            append(ARGUMENTS, own_place, ITEM, own);
        }
        AWAIT_COPIES(STAGES - 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        float scores[WARP_KEYS / 2] = {0};
        score_block(block, scratch, scores);
        UNROLL
        for (int part = 0; part < 2; ++part) {
            const int row = min(FIRST_ROW + part * 8 + LANE / 4, work.rows - 1);
            weigh_scores(block, work.length + TOKEN_OF(work, row), part, scores, &rows);
        }
        add_values(block, scratch, scores, &rows);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch_block(ARGUMENTS, work, block + STAGES, scratch);
    }
    finish_rows(ARGUMENTS, work, &rows, (local float4*)LINE(TILE_ROWS));
}
