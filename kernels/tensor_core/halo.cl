// A convolution of few channels on Hopper, which copies each input once and not once for every tap.
// Each of GROUPS keeps the weights of TILE_COLUMNS in local memory. Each of its WARPGROUPS takes
// patches of 8 lines of 8 * BANDS pixels, and copies a patch's inputs, the halo. A tap's left operand is
// then the halo itself, from a later start. While one warpgroup multiplies, the others copy and store.
// The stride along X is 1. Follows window.cl, tile.cl and wgmma.cl.

// Local memory is counted in chunks of 8 channels. A halo has a plane of PLANE_CHUNKS for each.
#define PLANES (GROUP_CHANNELS / 8)
#define DEPTH_CHUNKS (PLANES * TAPS)
#define DEPTH_PAIRS CEIL_DIVIDE(DEPTH_CHUNKS, 2)
#define HALO_OF(warpgroup)                                                                                   \
    (scratch + (2 * DEPTH_PAIRS * TILE_COLUMNS + (warpgroup) * PLANES * PLANE_CHUNKS) * 16)
// The depth runs over the taps within each plane, so that this only grows.
#define HALO_CHUNK(depth)                                                                                    \
    ((depth) / TAPS * PLANE_CHUNKS + (depth) % TAPS / KERNEL_X * DILATION_Y * HALO_X +                       \
     (depth) % KERNEL_X * DILATION_X)

#define PATCHES_X CEIL_DIVIDE(OUTPUT_X, 8 * BANDS)
#define PATCHES_Y CEIL_DIVIDE(OUTPUT_Y, 8)
#define PATCHES (IMAGES * PATCHES_Y * PATCHES_X)
#define COLUMN_TILES TILES_ACROSS(TILE_COLUMNS)

FUNCTION Place patch_corner(PARAMETERS, uindex_t patch) {
    if (BACKWARD) patch = PATCHES - 1 - patch;
    const Place corner = {patch / PATCHES_X / PATCHES_Y, 0, patch / PATCHES_X % PATCHES_Y * 8,
                          patch % PATCHES_X * 8 * BANDS};
    return corner;
}

// Zeros fill up the columns, and an odd depth.
FUNCTION void copy_weights(PARAMETERS, index_t first_column, local uchar* scratch) {
    for (uint chunk = ITEM; chunk < 2 * DEPTH_PAIRS * TILE_COLUMNS; chunk += ITEMS) {
        const int depth = chunk / TILE_COLUMNS, row = chunk % TILE_COLUMNS;
        const index_t column = first_column + COLUMN_OF(row);
        copy_chunk_cached(scratch + chunk * 16,
                          right + RIGHT_AT(0, column, depth % TAPS * GROUP_CHANNELS + depth / TAPS * 8),
                          column < COLUMNS && depth < DEPTH_CHUNKS);
    }
}

// An item stays with one plane, and so with one source.
FUNCTION void copy_halo(PARAMETERS, Place corner, local uchar* halo) {
    const uint plane = (uint)(ITEM & 127) % PLANES, first_pixel = (uint)(ITEM & 127) / PLANES;
    _Pragma("unroll 2") for (int turn = 0; turn < CEIL_DIVIDE(HALO_Y * HALO_X, 128 / PLANES); ++turn) {
        const uint pixel = first_pixel + turn * (128 / PLANES);
        const Place at = {corner.image, 0, corner.y * STRIDE_Y - PAD_Y + (int)(pixel / HALO_X),
                          corner.x - PAD_X + (int)(pixel % HALO_X)};
        if (first_pixel < 128 / PLANES && pixel < HALO_Y * HALO_X)
            copy_chunk(halo + (plane * PLANE_CHUNKS + pixel) * 16,
                       SOURCE_ADDRESS(at.image, 0, at.y, at.x, (index_t)plane * 8),
                       (uindex_t)at.y < (uindex_t)INPUT_Y && (uindex_t)at.x < (uindex_t)INPUT_X);
    }
    commit_copies();
}

// An operand without a swizzle: runs of 8 rows are `run_chunks` apart, and halves of the depth
// `depth_chunks`.
FUNCTION ulong plain_matrix(uint first_chunk, uint run_chunks, uint depth_chunks) {
    return upsample(run_chunks, first_chunk + (depth_chunks << 16));
}

FUNCTION void multiply_patch(float sums[][BAND_SUMS], local const uchar* halo, local const uchar* weights) {
    // Otherwise the compiler makes all descriptors before the loop over patches, and runs out of registers.
    uint lefts = FIRST_CHUNK(halo), rights = FIRST_CHUNK(weights);
    asm volatile("" : "+r"(lefts), "+r"(rights));
    BEGIN_MULTIPLIES();
    UNROLL
    for (int depth = 0; depth < DEPTH_CHUNKS; depth += 2) {
        const uint to_next = depth + 1 < DEPTH_CHUNKS ? HALO_CHUNK(depth + 1) - HALO_CHUNK(depth) : 0;
        UNROLL
        for (int band = 0; band < BANDS; ++band)
            MULTIPLY_BAND(sums[band],
                          plain_matrix(lefts + HALO_CHUNK(depth) + band * 8, STRIDE_Y * HALO_X, to_next),
                          plain_matrix(rights + depth * TILE_COLUMNS, 8, TILE_COLUMNS));
    }
    COMMIT_MULTIPLIES();
    COLLECT_SUMS(sums);
}

FUNCTION void store_patch(PARAMETERS, Place corner, index_t first_column, float sums[][BAND_SUMS]) {
    UNROLL
    for (int part = 0; part < BANDS * 2; ++part) {
        const index_t y = corner.y + WARP % 4 * 2 + part % 2, x = corner.x + part / 2 * 8 + LANE / 4;
        if ((OUTPUT_Y % 8 != 0 && y >= OUTPUT_Y) || (OUTPUT_X % (8 * BANDS) != 0 && x >= OUTPUT_X)) continue;
        UNROLL
        for (int block = 0; block < BLOCKS; ++block) {
            const index_t column = first_column + BLOCK_COLUMN(block);
            if (COLUMNS % TILE_COLUMNS == 0 || column < COLUMNS)
                store_result(ARGUMENTS, 0, (corner.image * OUTPUT_Y + y) * OUTPUT_X + x, column,
                             block_results(sums[part / 2], part % 2, block));
        }
    }
}

FUNCTION void await_warpgroup(int warpgroup) {
    asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

FUNCTION void run_tile(PARAMETERS, index_t group, local uchar* scratch) {
    const int warpgroup = this_warpgroup();
    const index_t first_column = (uindex_t)group % COLUMN_TILES * TILE_COLUMNS;
    const index_t step = GROUPS / COLUMN_TILES * WARPGROUPS;
    index_t patch = warpgroup * (GROUPS / COLUMN_TILES) + (uindex_t)group / COLUMN_TILES;

    copy_weights(ARGUMENTS, first_column, scratch);
    if (patch < PATCHES) copy_halo(ARGUMENTS, patch_corner(ARGUMENTS, patch), HALO_OF(warpgroup));
    commit_copies();
    AWAIT_COPIES(0);
    PUBLISH_COPIES();
    barrier(CLK_LOCAL_MEM_FENCE);
    NO_UNROLL
    for (; patch < PATCHES; patch += step) {
        float sums[BANDS][BAND_SUMS] = {0};
        multiply_patch(sums, HALO_OF(warpgroup), scratch);
        await_warpgroup(warpgroup);
        if (patch + step < PATCHES)
            copy_halo(ARGUMENTS, patch_corner(ARGUMENTS, patch + step), HALO_OF(warpgroup));
        store_patch(ARGUMENTS, patch_corner(ARGUMENTS, patch), first_column, sums);
        AWAIT_COPIES(0);
        PUBLISH_COPIES();
        await_warpgroup(warpgroup);
    }
}
