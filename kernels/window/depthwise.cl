// A convolution in which each channel of the input has MULTIPLIER filters to itself. An item makes WIDTH
// channels of a block of BLOCK_Y x BLOCK_X pixels. It takes the window in parts, of one plane and ROW_TAPS
// along X, and loads each input of a part once. WIDTH or MULTIPLIER divides the other. Follows window.cl.

// The products of bytes are so few that their sum is exact in f32.
#if IS_INTEGER
#define RESULT(sums) TO_INTEGERS(WIDTH, sums)
#else
#define RESULT(sums) (sums)
#endif

#define BLOCKS_X CEIL_DIVIDE(OUTPUT_X, BLOCK_X)
#define BLOCKS_Y CEIL_DIVIDE(OUTPUT_Y, BLOCK_Y)
#define ROW_PARTS CEIL_DIVIDE(KERNEL_X, ROW_TAPS)
#define SPAN(axis, taps) ((BLOCK_##axis - 1) * STRIDE_##axis + ((taps) - 1) * DILATION_##axis + 1)

#define CHANNEL_FLOATS FLOATS(WIDTH)

// Gives each of the READ_WIDTH inputs to its filters.
FUNCTION CHANNEL_FLOATS for_each_filter(FLOATS(READ_WIDTH) values) {
#if READ_WIDTH == WIDTH
    return values;
#else
    float read[READ_WIDTH], lanes[WIDTH];
    TO_LANES(READ_WIDTH, values, read);
    UNROLL
    for (int lane = 0; lane < WIDTH; ++lane) lanes[lane] = read[lane / MULTIPLIER];
    return FROM_LANES(WIDTH, lanes);
#endif
}

// `origin` is where the block's first window starts.
FUNCTION void add_part(PARAMETERS, Place origin, index_t channel, int part, CHANNEL_FLOATS sums[][BLOCK_X]) {
    const int plane = part / ROW_PARTS, first_tap = part % ROW_PARTS * ROW_TAPS;
    const index_t z = origin.z + plane * DILATION_Z, source = (uindex_t)channel / MULTIPLIER;
#if BLOCK_Y > 1 || KERNEL_Y <= 3 || (BLOCK_X == 1 && KERNEL_Y <= 5)
    UNROLL
#else
    NO_UNROLL
#endif
    for (int line = 0; line < SPAN(Y, KERNEL_Y); line += BLOCK_Y == 1 ? DILATION_Y : 1) {
        const index_t y = origin.y + line;
        CHANNEL_FLOATS values[SPAN(X, ROW_TAPS)];
        UNROLL
        for (int i = 0; i < SPAN(X, ROW_TAPS); ++i) {
            const index_t x = origin.x + first_tap * DILATION_X + i;
            VECTOR(INPUT_TYPE, READ_WIDTH) stored = 0;
            if (IS_INSIDE(Z, z) && (uindex_t)y < (uindex_t)INPUT_Y && (uindex_t)x < (uindex_t)INPUT_X)
                stored = STORED(INPUT_TYPE, READ_WIDTH, input + INPUT_AT(origin.image, z, y, x, source));
            values[i] = for_each_filter(WIDEN(INPUT_TYPE, READ_WIDTH, stored));
        }
        UNROLL
        for (int down = 0; down < BLOCK_Y; ++down) {
            const int reach = line - down * STRIDE_Y;
            if (reach < 0 || reach % DILATION_Y != 0 || reach / DILATION_Y >= KERNEL_Y) continue;
            const int row = (plane * KERNEL_Y + reach / DILATION_Y) * KERNEL_X + first_tap;
            UNROLL
            for (int tap = 0; tap < ROW_TAPS; ++tap) {
                if (KERNEL_X % ROW_TAPS != 0 && first_tap + tap >= KERNEL_X) continue;
                const CHANNEL_FLOATS weight =
                    LOAD(WEIGHTS_TYPE, WIDTH, weights + WEIGHTS_AT(row + tap, channel));
                UNROLL
                for (int across = 0; across < BLOCK_X; ++across)
                    sums[down][across] += values[across * STRIDE_X + tap * DILATION_X] * weight;
            }
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uindex_t element = (tile * ITEMS + ITEM) * WIDTH, block = element / CHANNELS;
    const index_t channel = element % CHANNELS, plane = block / BLOCKS_X / BLOCKS_Y;
    const index_t first_x = block % BLOCKS_X * BLOCK_X, first_y = block / BLOCKS_X % BLOCKS_Y * BLOCK_Y;
    const Place origin = {(uindex_t)plane / OUTPUT_Z,
                          (index_t)((uindex_t)plane % OUTPUT_Z) * STRIDE_Z - PAD_Z,
                          first_y * STRIDE_Y - PAD_Y, first_x * STRIDE_X - PAD_X};
    if (origin.image >= IMAGES) return;

    CHANNEL_FLOATS sums[BLOCK_Y][BLOCK_X] = {0};
#if KERNEL_Z == 1 && KERNEL_X == ROW_TAPS
    add_part(ARGUMENTS, origin, channel, 0, sums);
#else
    NO_UNROLL
    for (int part = 0; part < KERNEL_Z * ROW_PARTS; ++part) add_part(ARGUMENTS, origin, channel, part, sums);
#endif
    UNROLL
    for (int down = 0; down < BLOCK_Y; ++down) {
        UNROLL
        for (int across = 0; across < BLOCK_X; ++across) {
            const index_t y = first_y + down, x = first_x + across;
            if ((OUTPUT_Y % BLOCK_Y == 0 || y < OUTPUT_Y) && (OUTPUT_X % BLOCK_X == 0 || x < OUTPUT_X))
                store_result(ARGUMENTS, 0, (plane * OUTPUT_Y + y) * OUTPUT_X + x, channel,
                             RESULT(sums[down][across]));
        }
    }
}
