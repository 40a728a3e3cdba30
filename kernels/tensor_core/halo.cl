// A convolution of few channels on Hopper, which copies each input once and not once for every tap.
// Each of GROUPS keeps the weights of TILE_COLUMNS in local memory. Each of its WARPGROUPS takes
// patches of 8 lines of 8 * BANDS rows, and copies a patch's inputs, the halo. A tap's left operand is
// then the halo itself, from a later start. While one warpgroup multiplies, the others copy and store.
//
// A tile has at least 32 columns. With far fewer, and no pooling, a row may be MERGED neighbouring pixels,
// with the columns of each in turn, and a window that covers all of theirs.
//
// The stride along X is 1. Operands of f32 are converted where they land: rounded if it IS_TF32, and if it
// IS_SPLIT made into high and low parts of bf16. If it POOLS, the results are the means of squares of 2 x 2
// pixels of POOLED_TYPE, or under POOLS_MAXIMUM their maxima. Follows window.cl, tile.cl, split.cl and
// wgmma.cl.

#define PIXEL_COLUMNS (TILE_COLUMNS / MERGED)
#define WINDOW_X (KERNEL_X + MERGED - 1)
#define WINDOW_TAPS (KERNEL_Y * WINDOW_X)
// A line of the halo is sorted by the pixels' places in their rows. This is the tap that comes i-th in that
// order.
#define LONG_PLACES (WINDOW_X % MERGED)
#define PLACE_TAPS (WINDOW_X / MERGED)
#define LATE_TAP(i) ((i) % PLACE_TAPS * MERGED + (i) / PLACE_TAPS + LONG_PLACES)
#define TAP_X(i)                                                                                             \
    ((i) < LONG_PLACES * (PLACE_TAPS + 1) ? (i) % (PLACE_TAPS + 1) * MERGED + (i) / (PLACE_TAPS + 1)         \
                                          : LATE_TAP((i) - LONG_PLACES * (PLACE_TAPS + 1)))
#define LINE_PIXELS (CEIL_DIVIDE(HALO_X, MERGED) * MERGED)
#define PIXEL_AT(y, x) ((y) * LINE_PIXELS + (x) % MERGED * (LINE_PIXELS / MERGED) + (x) / MERGED)

// Local memory is counted in chunks of 16 bytes, each of CHUNK channels: those of one of the PLANES. The low
// parts of the weights follow the high ones, and so do those of each halo, which takes HALO_CHUNKS.
#define CHUNK (IS_SPLIT ? 8 : 16 / (int)sizeof(LEFT_TYPE))
#define PARTS (IS_SPLIT ? 2 : 1)
#define PLANES (GROUP_CHANNELS / CHUNK)
#define DEPTH_CHUNKS (PLANES * WINDOW_TAPS)
#define WEIGHT_CHUNKS (2 * CEIL_DIVIDE(DEPTH_CHUNKS, 2) * TILE_COLUMNS)
#define HALO_OF(warpgroup) (scratch + (WEIGHT_CHUNKS + (warpgroup) * HALO_CHUNKS) * PARTS * 16)

// Copies are fastest if a pixel's chunks stay together. So an even number of planes forms slabs of 8, 4 and
// 2, in which a pixel is a row of a swizzled matrix. A plane takes PLANE_CHUNKS.
#define HAS_SLABS (PLANES % 2 == 0)
#define SLAB(plane) (!HAS_SLABS ? 1 : (plane) < PLANES / 8 * 8 ? 8 : (plane) < PLANES / 4 * 4 ? 4 : 2)
#define CHUNK_AT(plane, pixel)                                                                               \
    (((plane) & -SLAB(plane)) * PLANE_CHUNKS + (pixel) * SLAB(plane) + ((plane) & (SLAB(plane) - 1)))

// An instruction takes two chunks of the depth: two planes of a slab, or else two taps, in the halo's order.
#define PLANE_OF(depth) (HAS_SLABS ? (depth) / 2 / WINDOW_TAPS * 2 + (depth) % 2 : (depth) / WINDOW_TAPS)
#define TAP_OF(depth) ((HAS_SLABS ? (depth) / 2 : (depth)) % WINDOW_TAPS)
#define HALO_CHUNK(depth)                                                                                    \
    CHUNK_AT(PLANE_OF(depth),                                                                                \
             PIXEL_AT(TAP_OF(depth) / WINDOW_X * DILATION_Y, TAP_X(TAP_OF(depth) % WINDOW_X) * DILATION_X))

#define PATCH_X (8 * BANDS * MERGED)
#define PATCHES_X CEIL_DIVIDE(OUTPUT_X, PATCH_X)
#define PATCHES_Y CEIL_DIVIDE(OUTPUT_Y, 8)
#define PATCHES (IMAGES * PATCHES_Y * PATCHES_X)
#define COLUMN_TILES TILES_ACROSS(PIXEL_COLUMNS)

FUNCTION Place patch_corner(PARAMETERS, uindex_t patch) {
    if (BACKWARD) patch = PATCHES - 1 - patch;
    const Place corner = {patch / PATCHES_X / PATCHES_Y, 0, patch / PATCHES_X % PATCHES_Y * 8,
                          patch % PATCHES_X * PATCH_X};
    return corner;
}

// Zeros fill up the columns, an odd depth, and the window beside each pixel's own.
FUNCTION void copy_weights(PARAMETERS, index_t first_column, local uchar* scratch) {
    for (uint chunk = ITEM; chunk < WEIGHT_CHUNKS; chunk += ITEMS) {
        const int depth = chunk / TILE_COLUMNS, row = chunk % TILE_COLUMNS;
        const index_t column = first_column + COLUMN_OF(row) % PIXEL_COLUMNS;
        const int x = TAP_X(TAP_OF(depth) % WINDOW_X) - COLUMN_OF(row) / PIXEL_COLUMNS;
        const int tap = TAP_OF(depth) / WINDOW_X * KERNEL_X + x;
        UNROLL
        for (int part = 0; part < PARTS; ++part)
            copy_chunk_cached(scratch + (part * WEIGHT_CHUNKS + chunk) * 16,
                              right + RIGHT_AT(0, column, tap * GROUP_CHANNELS + PLANE_OF(depth) * CHUNK) +
                                  part * 4,
                              column < COLUMNS && depth < DEPTH_CHUNKS && (uint)x < KERNEL_X);
    }
}

// An item stays with one plane, and so with one source.
#define OWN_PLANE ((uint)(ITEM & 127) % PLANES)
#define FIRST_PIXEL ((uint)(ITEM & 127) / PLANES)
#define FOR_OWN_PIXELS(pixel)                                                                                \
    _Pragma("unroll 2") for (uint turn = 0, pixel = FIRST_PIXEL;                                             \
                             turn < CEIL_DIVIDE(HALO_Y * HALO_X, 128 / PLANES);                              \
                             ++turn, pixel += 128 / PLANES) if (FIRST_PIXEL < 128 / PLANES &&                \
                                                                pixel < HALO_Y * HALO_X)

// The swizzle goes by the address, so a matrix may start at any pixel.
FUNCTION uint own_chunk(uint pixel) {
    const uint chunk = CHUNK_AT(OWN_PLANE, MERGED == 1 ? pixel : PIXEL_AT(pixel / HALO_X, pixel % HALO_X));
    return chunk ^ (chunk >> 3 & (SLAB(OWN_PLANE) - 1));
}

FUNCTION void copy_halo(PARAMETERS, Place corner, local uchar* halo) {
    FOR_OWN_PIXELS(pixel) {
        const Place at = {corner.image, 0, corner.y * STRIDE_Y - PAD_Y + (int)(pixel / HALO_X),
                          corner.x - PAD_X + (int)(pixel % HALO_X)};
        UNROLL
        for (int part = 0; part < PARTS; ++part)
            copy_chunk(halo + (part * HALO_CHUNKS + own_chunk(pixel)) * 16,
                       SOURCE_ADDRESS(at.image, 0, at.y, at.x, (index_t)OWN_PLANE * CHUNK) + part * 4,
                       (uindex_t)at.y < (uindex_t)INPUT_Y && (uindex_t)at.x < (uindex_t)INPUT_X);
    }
    commit_copies();
}

// Of a chunk that this item has copied. `second` is the one that will hold its low parts.
FUNCTION void convert_chunk(local uint4* first, local uint4* second) {
#if IS_SPLIT
    const float4 early = as_float4(*first), late = as_float4(*second);
    const uint8 parts = (uint8)(split_to_bf16x2(early.lo), split_to_bf16x2(early.hi),
                                split_to_bf16x2(late.lo), split_to_bf16x2(late.hi));
    *first = parts.even;
    *second = parts.odd;
#elif IS_TF32
    const uint4 bits = *first;
    *first =
        (uint4)(round_to_tf32(bits.x), round_to_tf32(bits.y), round_to_tf32(bits.z), round_to_tf32(bits.w));
#endif
}

FUNCTION void receive_halo(local uchar* halo) {
    AWAIT_COPIES(0);
    local uint4* chunks = (local uint4*)halo;
    FOR_OWN_PIXELS(pixel) convert_chunk(chunks + own_chunk(pixel), chunks + HALO_CHUNKS + own_chunk(pixel));
    PUBLISH_COPIES();
}

// An operand whose rows are `row_chunks` long, and swizzled if that is above 1. Runs of 8 rows are
// `run_chunks` apart and, without a swizzle, halves of the depth `depth_chunks`.
FUNCTION ulong matrix_of(uint first_chunk, uint row_chunks, uint run_chunks, uint depth_chunks) {
    const uint swizzle = row_chunks == 8 ? 1 : row_chunks == 4 ? 2 : row_chunks == 2 ? 3 : 0;
    return upsample(run_chunks | swizzle << 30, first_chunk + (depth_chunks << 16));
}

FUNCTION void multiply_patch(SUM_TYPE sums[][BAND_SUMS], local const uchar* halo,
                             local const uchar* weights) {
    // Otherwise the compiler makes all descriptors before the loop over patches, and runs out of registers.
    uint lefts = FIRST_CHUNK(halo), rights = FIRST_CHUNK(weights);
    asm volatile("" : "+r"(lefts), "+r"(rights));
    BEGIN_MULTIPLIES();
    UNROLL
    for (int depth = 0; depth < DEPTH_CHUNKS; depth += 2) {
        const uint to_next = depth + 1 < DEPTH_CHUNKS ? HALO_CHUNK(depth + 1) - HALO_CHUNK(depth) : 0;
        const uint slab = SLAB(PLANE_OF(depth));
        // Low times high, high times low, and high times high.
        UNROLL
        for (int product = IS_SPLIT ? 0 : 2; product < 3; ++product) {
            const uint left = lefts + (product == 0) * HALO_CHUNKS + HALO_CHUNK(depth);
            const uint right = rights + (product == 1) * WEIGHT_CHUNKS + depth * TILE_COLUMNS;
            UNROLL
            for (int band = 0; band < BANDS; ++band)
                MULTIPLY_BAND(sums[band],
                              matrix_of(left + band * 8 * slab, slab, STRIDE_Y * LINE_PIXELS * slab, to_next),
                              matrix_of(right, 1, 8, TILE_COLUMNS));
        }
    }
    COMMIT_MULTIPLIES();
    COLLECT_SUMS(sums);
}

#if POOLS
#define POOL(a, b) (POOLS_MAXIMUM ? at_least_8(a, b) : ((a) + (b)) * 0.5f)

// A lane has both lines of a square, and the lane 4 further their next pixels.
FUNCTION float8 pool_square(const SUM_TYPE* band, int block, ConvolutionOperands operands) {
    const float8 first =
        POOL(WIDEN(POOLED_TYPE, 8, finish_convolution(block_results(band, 0, block), operands)),
             WIDEN(POOLED_TYPE, 8, finish_convolution(block_results(band, 1, block), operands)));
    float lanes[8];
    TO_LANES(8, first, lanes);
    UNROLL
    for (int i = 0; i < 8; ++i) lanes[i] = from_lane_at(lanes[i], 4);
    return POOL(first, FROM_LANES(8, lanes));
}

FUNCTION void store_patch(PARAMETERS, Place corner, index_t first_column, SUM_TYPE sums[][BAND_SUMS]) {
    UNROLL
    for (int block = 0; block < BLOCKS; ++block) {
        const index_t column = first_column + BLOCK_COLUMN(block), y = corner.y / 2 + WARP % 4;
        const ConvolutionOperands operands =
            fetch_convolution(ARGUMENTS, 0, min(column, ((index_t)COLUMNS - 1) & ~7));
        UNROLL
        for (int band = 0; band < BANDS; ++band) {
            const float8 pooled = pool_square(sums[band], block, operands);
            const index_t x = corner.x / 2 + band * 4 + LANE / 8;
            if ((LANE & 4) == 0 && y < OUTPUT_Y / 2 && x < OUTPUT_X / 2 && column < COLUMNS)
                store_result(ARGUMENTS, 0, (corner.image * (OUTPUT_Y / 2) + y) * (OUTPUT_X / 2) + x, column,
                             pooled);
        }
    }
}
#else
FUNCTION void store_patch(PARAMETERS, Place corner, index_t first_column, SUM_TYPE sums[][BAND_SUMS]) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const index_t y = corner.y + WARP % 4 * 2 + part % 2;
        const index_t first_x = corner.x + (part / 2 * 8 + LANE / 4) * MERGED;
        if ((OUTPUT_Y % 8 != 0 && y >= OUTPUT_Y) || (OUTPUT_X % PATCH_X != 0 && first_x >= OUTPUT_X))
            continue;
        UNROLL
        for (int block = 0; block < BLOCKS; ++block) {
            const uint in_tile = block * 32 + LANE % 4 * 8;
            const index_t x = first_x + (int)(in_tile / PIXEL_COLUMNS),
                          column = first_column + (int)(in_tile % PIXEL_COLUMNS);
            if ((COLUMNS % PIXEL_COLUMNS == 0 || column < COLUMNS) &&
                (OUTPUT_X % MERGED == 0 || x < OUTPUT_X))
                store_result(ARGUMENTS, 0, (corner.image * OUTPUT_Y + y) * OUTPUT_X + x, column,
                             block_results(sums[part / 2], part % 2, block));
        }
    }
}
#endif

FUNCTION void await_warpgroup(int warpgroup) {
    asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

FUNCTION void run_tile(PARAMETERS, index_t group, local uchar* scratch) {
    const int warpgroup = this_warpgroup();
    const index_t first_column = (uindex_t)group % COLUMN_TILES * PIXEL_COLUMNS;
    const index_t step = GROUPS / COLUMN_TILES * WARPGROUPS;
    index_t patch = warpgroup * (GROUPS / COLUMN_TILES) + (uindex_t)group / COLUMN_TILES;

    copy_weights(ARGUMENTS, first_column, scratch);
    if (patch < PATCHES) copy_halo(ARGUMENTS, patch_corner(ARGUMENTS, patch), HALO_OF(warpgroup));
    commit_copies();
    AWAIT_COPIES(0);
    for (uint chunk = ITEM; chunk < WEIGHT_CHUNKS; chunk += ITEMS)
        convert_chunk((local uint4*)scratch + chunk, (local uint4*)scratch + WEIGHT_CHUNKS + chunk);
    receive_halo(HALO_OF(warpgroup));
    barrier(CLK_LOCAL_MEM_FENCE);
    NO_UNROLL
    for (; patch < PATCHES; patch += step) {
        SUM_TYPE sums[BANDS][BAND_SUMS] = {0};
        multiply_patch(sums, HALO_OF(warpgroup), scratch);
        await_warpgroup(warpgroup);
        if (patch + step < PATCHES)
            copy_halo(ARGUMENTS, patch_corner(ARGUMENTS, patch + step), HALO_OF(warpgroup));
        store_patch(ARGUMENTS, patch_corner(ARGUMENTS, patch), first_column, sums);
        receive_halo(HALO_OF(warpgroup));
        await_warpgroup(warpgroup);
    }
}
