// A depthwise convolution with the 1 x 1 convolution before it, the one after it, or both.
//
// A group takes a patch of PATCH_Y x PATCH_X pixels, and all channels if it PROJECTS. A step expands one
// block for the patch's halo into local memory, and meanwhile filters and projects the block before. The
// filter is a product with diagonal matrices, whose results already lie as the projection's left operand
// must. The stride along X is 1 or 2. Follows window.cl and blocks.cl.

#define SLABS (CEIL_DIVIDE(CHANNELS, 32) / STEPS)
#define PATCHES_X CEIL_DIVIDE(OUTPUT_X, PATCH_X)
#define PATCHES_Y CEIL_DIVIDE(OUTPUT_Y, PATCH_Y)

// A block of the halo is four planes, with a chunk of 16 bytes for each pixel. Plane i has the i-th pair of
// channels of each lane. Under a stride, the odd pixels of a line follow the even ones.
#define HALO_PIXELS (HALO_Y * HALO_X)
#define PLANE_BYTES (HALO_PIXELS * 16)
#define HALO_AT(y, x) (((y) * HALO_X + (x) % STRIDE_X * CEIL_DIVIDE(HALO_X, STRIDE_X) + (x) / STRIDE_X) * 16)
#define TAP_AT(tap) HALO_AT((tap) / KERNEL_X * DILATION_Y, (tap) % KERNEL_X * DILATION_X)
#define HALOS (STEPS > 1 ? 2 : 1)
#define HALO(step) (scratch + STAGES * STAGE_ROWS * 64 + (step) % HALOS * 4 * PLANE_BYTES)

// The warps share SPAN_Y x SPAN_X pixels as bands: the halo or, along an axis where that is shorter, the
// image.
#define HALO_BANDS CEIL_DIVIDE((SPAN_Y * SPAN_X), 16 * WARPS_DOWN)
#define HAS_BAND(band) (((band) + 1) * WARPS_DOWN * 16 <= SPAN_Y * SPAN_X || BAND_ROW(band) < SPAN_Y * SPAN_X)

// A pixel of the input that a lane brings into the halo, unless its place there is negative.
typedef struct {
    int place;
    index_t offset;
    uint4 blocks[DEPTH_BLOCKS];
} Source;

FUNCTION void find_source(PARAMETERS, Place origin, uint number, Source* source) {
    const uint along = number % SPAN_X, evens = CEIL_DIVIDE(SPAN_X, STRIDE_X);
    const index_t y = (SPAN_Y < HALO_Y ? 0 : origin.y) + (int)(number / SPAN_X);
    const index_t x = (SPAN_X < HALO_X ? 0 : origin.x) + (int)(along % evens * STRIDE_X + along / evens);
    const uint down = y - origin.y, across = x - origin.x;
    const bool is_present = number < SPAN_Y * SPAN_X && down < HALO_Y && across < HALO_X &&
                            (uindex_t)y < (uindex_t)INPUT_Y && (uindex_t)x < (uindex_t)INPUT_X;
    source->place = is_present ? HALO_AT(down, across) + LANE % 4 * 4 : -1;
    source->offset = INPUT_AT(origin.image, 0, y, x, OWN_CHANNEL);
}

FUNCTION void load_source(PARAMETERS, int first_channel, Source* source) {
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block) {
        const int channel = first_channel + block * 32;
        source->blocks[block] = 0;
        if (source->place >= 0 && channel + OWN_CHANNEL < DEPTH)
            source->blocks[block] = *(global const uint4*)(input + (source->offset + channel));
    }
}

FUNCTION void split_words(uint4 vector, uint* words) {
    words[0] = vector.x;
    words[1] = vector.y;
    words[2] = vector.z;
    words[3] = vector.w;
}

FUNCTION void store_in_halo(local uchar* halo, int place, uint4 channels) {
    uint pairs[4];
    split_words(channels, pairs);
    UNROLL
    for (int plane = 0; plane < 4; ++plane)
        if (place >= 0) *(local uint*)(halo + plane * PLANE_BYTES + place) = pairs[plane];
}

FUNCTION void clear_padding(PARAMETERS, Place origin, local uchar* scratch) {
    for (uint pixel = ITEM; pixel < HALO_PIXELS; pixel += ITEMS) {
        const uint down = pixel / HALO_X, across = pixel % HALO_X;
        if ((uindex_t)origin.y + down < (uindex_t)INPUT_Y && (uindex_t)origin.x + across < (uindex_t)INPUT_X)
            continue;
        UNROLL
        for (int plane = 0; plane < HALOS * 4; ++plane)
            *(local uint4*)(HALO(0) + plane * PLANE_BYTES + HALO_AT(down, across)) = 0;
    }
}

#if EXPANDS
FUNCTION void expand(const Source* sources, int channel, ExpansionOperands operands, local const uchar* stage,
                     local uchar* halo) {
    Weights weights[DEPTH_BLOCKS];
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block) weights[block] = load_weights(stage + block * 32 * 64);
    UNROLL
    for (int band = 0; band < HALO_BANDS; ++band) {
        if (!HAS_BAND(band)) break;
        const Source* pair = sources + band * 2;
        float sums[16] = {0};
        UNROLL
        for (int block = 0; block < DEPTH_BLOCKS; ++block)
            multiply_block(sums, pair[0].blocks[block], pair[1].blocks[block], weights[block]);
        UNROLL
        for (int lower = 0; lower < 2; ++lower)
            store_in_halo(halo, pair[lower].place,
                          if_present(finish_expansion(block_results(sums, lower, 0), operands), channel));
    }
}
#endif

// Half a band of the patch is a run of 8 pixels of one line.
#define RUNS_X CEIL_DIVIDE(PATCH_X, 8)
#define RUN_Y(band, lower) ((BAND_ROW(band) / 8 + (lower)) / RUNS_X)
#define RUN_X(band, lower) ((BAND_ROW(band) / 8 + (lower)) % RUNS_X * 8)

// What a lane has of a tap's diagonal matrices, one for each plane.
FUNCTION void load_diagonals(local const uchar* stage, int tap, uint* diagonals) {
    const uint mask = LANE / 8 == LANE % 4 ? 0xffffu << (LANE & 4) * 4 : 0;
    split_words(((local const uint4*)stage)[(FILTER_ROW + tap) * 4 + LANE / 8] & mask, diagonals);
}

// An instruction takes two taps of a plane. For the last of an odd number, one load serves two planes.
FUNCTION void filter(float sums[BANDS][16], local const uchar* stage, local const uchar* halo) {
    UNROLL
    for (int tap = 0; tap < TAPS; tap += 2) {
        const bool is_alone = tap + 1 == TAPS;
        uint first[4], second[4];
        load_diagonals(stage, tap, first);
        if (!is_alone) load_diagonals(stage, tap + 1, second);
        UNROLL
        for (int band = 0; band < BANDS; ++band) {
            const int y = min(RUN_Y(band, LANE / 8 % 2), PATCH_Y - 1),
                      x = RUN_X(band, LANE / 8 % 2) + LANE % 8;
            local const uchar* from = halo + HALO_AT(y * STRIDE_Y, x * STRIDE_X) + TAP_AT(tap) +
                                      LANE / 16 * (is_alone ? PLANE_BYTES : TAP_AT(tap + 1) - TAP_AT(tap));
            uint left[4];
            UNROLL
            for (int plane = 0; plane < 4; ++plane) {
                const bool is_loaded = is_alone && plane % 2;
                if (!is_loaded) LOAD_MATRICES(left, from + plane * PLANE_BYTES);
                const uint right[] = {is_loaded ? 0 : first[plane], !is_alone   ? second[plane]
                                                                    : is_loaded ? first[plane]
                                                                                : 0};
                multiply_fragments(sums[band] + plane * 4, left, right);
            }
        }
    }
}

FUNCTION void store_patch(PARAMETERS, Place corner, int first_column, float sums[][BAND_SUMS]) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const int down = RUN_Y(part / 2, part % 2), across = RUN_X(part / 2, part % 2) + LANE / 4;
        const index_t y = corner.y + down, x = corner.x + across;
        if (down >= PATCH_Y || across >= PATCH_X || y >= OUTPUT_Y || x >= OUTPUT_X) continue;
        UNROLL
        for (int block = 0; block < BLOCKS; ++block) {
            const int column = first_column + BLOCK_COLUMN(block);
            if (COLUMNS % 32 == 0 || column < COLUMNS)
                store_result(ARGUMENTS, 0, (corner.image * OUTPUT_Y + y) * OUTPUT_X + x, column,
                             block_results(sums[part / 2], part % 2, block));
        }
    }
}

// What a lane carries from step to step. The operands of the inner epilogues are fetched a step ahead.
typedef struct {
    Place corner;
    int first_channel;
    Source sources[HALO_BANDS * 2];
#if EXPANDS
    ExpansionOperands expansion_operands;
#endif
#if PROJECTS
    FilterOperands filter_operands;
    float sums[BANDS][BAND_SUMS];
#endif
} Work;

// Starts the loads for a step's block of the halo.
FUNCTION void prepare_block(PARAMETERS, Work* work, int step) {
    const int block = work->first_channel + step * 32;
#if EXPANDS
    work->expansion_operands = fetch_expansion(ARGUMENTS, 0, NEAREST_CHANNEL(block + OWN_CHANNEL));
#else
    UNROLL
    for (int part = 0; part < HALO_BANDS * 2; ++part) load_source(ARGUMENTS, block, work->sources + part);
#endif
}

FUNCTION void fill_halo(PARAMETERS, Work* work, int step, local uchar* scratch) {
    const int channel = work->first_channel + step * 32 + OWN_CHANNEL;
#if PROJECTS
    work->filter_operands = fetch_filter(ARGUMENTS, 0, NEAREST_CHANNEL(channel));
#endif
#if EXPANDS
    expand(work->sources, channel, work->expansion_operands, STAGE(step), HALO(step));
#else
    UNROLL
    for (int part = 0; part < HALO_BANDS * 2; ++part)
        store_in_halo(HALO(step), work->sources[part].place, work->sources[part].blocks[0]);
#endif
    if (step + 1 < STEPS) prepare_block(ARGUMENTS, work, step + 1);
}

FUNCTION void use_halo(PARAMETERS, Work* work, int step, local uchar* scratch) {
    const int block = work->first_channel + step * 32;
    float filtered[BANDS][16] = {0};
    filter(filtered, STAGE(step), HALO(step));
#if PROJECTS
    uint4 lefts[BANDS * 2];
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part)
        lefts[part] =
            if_present(finish_filter(block_results(filtered[part / 2], part % 2, 0), work->filter_operands),
                       block + OWN_CHANNEL);
    project(work->sums, lefts, STAGE(step));
#else
    store_patch(ARGUMENTS, work->corner, block, filtered);
#endif
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uindex_t patch = (uindex_t)tile / SLABS;
    const int first_channel = (uindex_t)tile % SLABS * STEPS * 32;
    const Place corner = {patch / PATCHES_X / PATCHES_Y, 0, patch / PATCHES_X % PATCHES_Y * PATCH_Y,
                          patch % PATCHES_X * PATCH_X};
    const Place origin = {corner.image, 0, corner.y * STRIDE_Y - PAD_Y, corner.x * STRIDE_X - PAD_X};

    fill_ring(ARGUMENTS, first_channel, scratch);
    clear_padding(ARGUMENTS, origin, scratch);
    Work work = {corner, first_channel};
    UNROLL
    for (int part = 0; part < HALO_BANDS * 2; ++part)
        find_source(ARGUMENTS, origin, BAND_ROW(part / 2) + part % 2 * 8 + LANE / 4, work.sources + part);
    AWAIT_INPUTS();
    UNROLL
    for (int part = 0; EXPANDS && part < HALO_BANDS * 2; ++part)
        load_source(ARGUMENTS, 0, work.sources + part);
    prepare_block(ARGUMENTS, &work, 0);

    begin_step(ARGUMENTS, first_channel, 0, scratch);
    fill_halo(ARGUMENTS, &work, 0, scratch);
    NO_UNROLL
    for (int step = 1; step < STEPS; ++step) {
        begin_step(ARGUMENTS, first_channel, step, scratch);
        use_halo(ARGUMENTS, &work, step - 1, scratch);
        fill_halo(ARGUMENTS, &work, step, scratch);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    use_halo(ARGUMENTS, &work, STEPS - 1, scratch);
#if PROJECTS
    store_patch(ARGUMENTS, corner, 0, work.sums);
#endif
}
