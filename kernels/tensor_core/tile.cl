// How a group's TILE_ROWS x TILE_COLUMNS tile is spread over its warps, for every tensor-core kernel.
//
// The warps stand WARPS_DOWN x WARPS_ACROSS, and each holds BANDS bands of 16 rows by WARP_COLUMNS. In a
// band, a lane holds rows lane / 4 and 8 below, and of every 8 columns the two from lane % 4 * 2, as the sums
// {upper left, upper right, lower left, lower right}.
//
// An operand in local memory is rows of 128 bytes, whose 16-byte chunks are permuted by the row's number:
// the 128-byte swizzle that wgmma reads, and that spares ldmatrix its bank conflicts.

#if IS_INTEGER
#define SUM_TYPE int
#define SUM_CONSTRAINT(sum) "+r"(sum)
#else
#define SUM_TYPE float
#define SUM_CONSTRAINT(sum) "+f"(sum)
#endif

#define WARP (ITEM >> 5)
#define LANE (ITEM & 31)
#define BANDS (TILE_ROWS / 16 / WARPS_DOWN)
#define WARP_COLUMNS (TILE_COLUMNS / WARPS_ACROSS)
#define BAND_SUMS (WARP_COLUMNS / 2)
#define BAND_ROW(band) (((band) * WARPS_DOWN + WARP % WARPS_DOWN) * 16)
#define WARP_COLUMN (WARP / WARPS_DOWN % WARPS_ACROSS * WARP_COLUMNS)
#define SWIZZLED(row, chunk) ((row) * 128 + (((chunk) ^ ((row) & 7)) << 4))

// The column whose weights go into a row of the local operand. Shuffling each 32 this way leaves a lane
// with 8 neighbouring results, which it can store as 16 bytes without exchanging any.
#define COLUMN_OF(row) (((row) & ~31) | ((row) & 6) << 2 | ((row) & 24) >> 2 | ((row) & 1))
// Those results, in the upper or lower half of a band, for each of the warp's BLOCKS of 32 columns.
#define BLOCKS (WARP_COLUMNS / 32)
#define BLOCK_COLUMN(block) (WARP_COLUMN + (block) * 32 + LANE % 4 * 8)

#define BLOCK_SUMS PASTE(SUM_TYPE, 8)

FUNCTION BLOCK_SUMS block_results(const SUM_TYPE* band, int lower, int block) {
    const SUM_TYPE* sums = band + block * 16 + lower * 2;
    return (BLOCK_SUMS)(sums[0], sums[1], sums[4], sums[5], sums[8], sums[9], sums[12], sums[13]);
}
