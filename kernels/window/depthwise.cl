// A convolution over Y and X with one filter for each channel. An item makes WIDTH channels of a block of
// BLOCK_Y x BLOCK_X pixels, and loads each input of the block once. Follows window.cl.

// The products of bytes are so few that their sum is exact in f32.
#if IS_INTEGER
#define RESULT(sums) TO_INTEGERS(WIDTH, sums)
#else
#define RESULT(sums) (sums)
#endif

#define BLOCKS_X CEIL_DIVIDE(OUTPUT_X, BLOCK_X)
#define BLOCKS_Y CEIL_DIVIDE(OUTPUT_Y, BLOCK_Y)
#define SPAN(axis) ((BLOCK_##axis - 1) * STRIDE_##axis + (KERNEL_##axis - 1) * DILATION_##axis + 1)

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uindex_t element = (tile * ITEMS + ITEM) * WIDTH, block = element / CHANNELS;
    const index_t channel = element % CHANNELS, image = block / BLOCKS_X / BLOCKS_Y;
    const index_t first_x = block % BLOCKS_X * BLOCK_X, first_y = block / BLOCKS_X % BLOCKS_Y * BLOCK_Y;
    if (image >= IMAGES) return;

    FLOATS(WIDTH) sums[BLOCK_Y][BLOCK_X] = {0};
#if BLOCK_Y > 1 || KERNEL_Y <= 3 || (BLOCK_X == 1 && KERNEL_Y <= 5)
    UNROLL
#else
    NO_UNROLL
#endif
    for (int line = 0; line < SPAN(Y); ++line) {
        const index_t y = first_y * STRIDE_Y - PAD_Y + line;
        FLOATS(WIDTH) values[SPAN(X)];
        UNROLL
        for (int i = 0; i < SPAN(X); ++i) {
            const index_t x = first_x * STRIDE_X - PAD_X + i;
            VECTOR(INPUT_TYPE, WIDTH) stored = 0;
            if ((uindex_t)y < (uindex_t)INPUT_Y && (uindex_t)x < (uindex_t)INPUT_X)
                stored = STORED(INPUT_TYPE, WIDTH, input + INPUT_AT(image, 0, y, x, channel));
            values[i] = WIDEN(INPUT_TYPE, WIDTH, stored);
        }
        UNROLL
        for (int down = 0; down < BLOCK_Y; ++down) {
            const int reach = line - down * STRIDE_Y;
            if (reach < 0 || reach % DILATION_Y != 0 || reach / DILATION_Y >= KERNEL_Y) continue;
            UNROLL
            for (int tap = 0; tap < KERNEL_X; ++tap) {
                const FLOATS(WIDTH) weight = LOAD(
                    WEIGHTS_TYPE, WIDTH, weights + WEIGHTS_AT(reach / DILATION_Y * KERNEL_X + tap, channel));
                UNROLL
                for (int across = 0; across < BLOCK_X; ++across)
                    sums[down][across] += values[across * STRIDE_X + tap * DILATION_X] * weight;
            }
        }
    }
    UNROLL
    for (int down = 0; down < BLOCK_Y; ++down) {
        UNROLL
        for (int across = 0; across < BLOCK_X; ++across) {
            const index_t y = first_y + down, x = first_x + across;
            if ((OUTPUT_Y % BLOCK_Y == 0 || y < OUTPUT_Y) && (OUTPUT_X % BLOCK_X == 0 || x < OUTPUT_X))
                store_result(ARGUMENTS, 0, (image * OUTPUT_Y + y) * OUTPUT_X + x, channel,
                             RESULT(sums[down][across]));
        }
    }
}
