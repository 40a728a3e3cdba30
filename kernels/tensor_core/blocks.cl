// For kernels that take CHANNELS in STEPS of one block of 32, and never read them from global memory if they
// come from a 1 x 1 convolution that EXPANDS from DEPTH. Another, which PROJECTS to COLUMNS, takes them from
// the registers where they arise. The weights of each block, with FILTER_ROWS for a depthwise convolution,
// pass through a ring of STAGES at the start of local memory, AHEAD steps early. Follows tile.cl and
// mma_sync.cl.

#define DEPTH_BLOCKS (EXPANDS ? CEIL_DIVIDE(DEPTH, 32) : 1)
// A lane holds 8 neighbouring channels of each block.
#define OWN_CHANNEL (LANE % 4 * 8)
#define HAS_CHANNEL(channel) (CHANNELS % 32 == 0 || (channel) < CHANNELS)
#define NEAREST_CHANNEL(channel) (HAS_CHANNEL(channel) ? (channel) : CHANNELS - 8)

// A stage is rows of 32 weights: the expansion's for each block of the depth, the filter's, the projection's.
#define FILTER_ROW (EXPANDS ? DEPTH_BLOCKS * 32 : 0)
#define PROJECTION_ROW (FILTER_ROW + FILTER_ROWS)
#define STAGE_ROWS (PROJECTION_ROW + (PROJECTS ? TILE_COLUMNS : 0))
#define STAGE(step) (scratch + (uint)(step) % STAGES * STAGE_ROWS * 64)
#define FOR_OWN_ROWS(row, rows)                                                                              \
    UNROLL                                                                                                   \
    for (int first = 0, row = ITEM / 4; first < (rows); first += ITEMS / 4, row += ITEMS / 4)                \
        if (first + ITEMS / 4 <= (rows) || row < (rows))

FUNCTION void copy_weights(PARAMETERS, int first_channel, local uchar* stage) {
    local uchar* to = stage + OWN_CHANNEL * 2;
    const int channel = first_channel + OWN_CHANNEL;
#if EXPANDS
    FOR_OWN_ROWS(row, FILTER_ROW) {
        const int filter = first_channel + COLUMN_OF(row % 32), depth = row / 32 * 32 + OWN_CHANNEL;
        copy_chunk(to + row * 64, expansion + EXPANSION_AT(filter, depth),
                   HAS_CHANNEL(filter) && depth < DEPTH);
    }
#endif
#if FILTER_ROWS > 0
    FOR_OWN_ROWS(tap, FILTER_ROWS) {
        copy_chunk(to + (FILTER_ROW + tap) * 64, filters + FILTERS_AT(tap, channel), HAS_CHANNEL(channel));
    }
#endif
#if PROJECTS
    FOR_OWN_ROWS(row, TILE_COLUMNS) {
        copy_chunk(to + (PROJECTION_ROW + row) * 64, projection + PROJECTION_AT(COLUMN_OF(row), channel),
                   COLUMN_OF(row) < COLUMNS && HAS_CHANNEL(channel));
    }
#endif
}

FUNCTION void fill_ring(PARAMETERS, int first_channel, local uchar* scratch) {
    NO_UNROLL
    for (int step = 0; step < AHEAD; ++step) {
        copy_weights(ARGUMENTS, first_channel + step * 32, STAGE(step));
        commit_copies();
    }
}

FUNCTION void begin_step(PARAMETERS, int first_channel, int step, local uchar* scratch) {
    AWAIT_COPIES(AHEAD - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step + AHEAD < STEPS)
        copy_weights(ARGUMENTS, first_channel + (step + AHEAD) * 32, STAGE(step + AHEAD));
    commit_copies();
}

// A lane's part of 32 rows of a stage.
typedef struct {
    uint4 rows[4];
} Weights;

FUNCTION Weights load_weights(local const uchar* rows) {
    Weights weights;
    UNROLL
    for (int i = 0; i < 4; ++i) weights.rows[i] = ((local const uint4*)rows)[i * 32 + LANE];
    return weights;
}

// Both operands have the depth in another order than the instruction assumes, but in the same one.
FUNCTION void multiply_block(float* sums, uint4 upper, uint4 lower, Weights weights) {
    const uint early[] = {upper.x, lower.x, upper.y, lower.y}, late[] = {upper.z, lower.z, upper.w, lower.w};
    UNROLL
    for (int i = 0; i < 8; ++i) {
        const uint2 pairs = i < 4 ? weights.rows[i % 4].lo : weights.rows[i % 4].hi;
        const uint right[] = {pairs.x, pairs.y};
        multiply_fragments(sums + i % 4 * 4, i < 4 ? early : late, right);
    }
}

// An epilogue may turn the zeros beyond the last channel into anything.
FUNCTION uint4 if_present(uint4 values, int channel) { return HAS_CHANNEL(channel) ? values : (uint4)0; }

#if PROJECTS
// `lefts` has each half band of the block. To NVIDIA's compiler, `sums` as an array could not be a member.
FUNCTION void project(float (*sums)[BAND_SUMS], const uint4* lefts, local const uchar* stage) {
    UNROLL
    for (int block = 0; block < BLOCKS; ++block) {
        const Weights weights = load_weights(stage + (PROJECTION_ROW + block * 32) * 64);
        UNROLL
        for (int band = 0; band < BANDS; ++band)
            multiply_block(sums[band] + block * 16, lefts[band * 2], lefts[band * 2 + 1], weights);
    }
}
#endif
