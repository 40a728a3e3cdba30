// wgmma for f32 operands, which are rounded if it IS_TF32, and else split into bf16 parts. The left operand
// is converted on its way into registers, which FRAGMENT_PLACES names in the instruction. The right one must
// stay in local memory, and is converted there. Follows split.cl and wgmma.cl.
//
// Split, the first four chunks of a row hold the high parts and the others the low ones. Each is made of the
// f32 chunks with its own number and the one four on, which spares both operands their bank conflicts.

// Eight items copy a row, so each has this many chunks of the right operand.
#define OWN_CHUNKS (TILE_COLUMNS * 8 / ITEMS)

// Converts the chunks that this item has copied.
FUNCTION void convert_right(local uchar* right) {
    const int row = ITEM / 8, chunk = ITEM % 8;
    uint4 chunks[OWN_CHUNKS];
    UNROLL
    for (int i = 0; i < OWN_CHUNKS; ++i)
        chunks[i] = *(local uint4*)(right + i * ITEMS * 16 + SWIZZLED(row, chunk));
    if (!IS_TF32) await_warp();
    UNROLL
    for (int i = 0; i < OWN_CHUNKS; ++i) {
        local uchar* const rows = right + i * ITEMS * 16;
        const uint4 bits = chunks[i];
#if IS_TF32
        *(local uint4*)(rows + SWIZZLED(row, chunk)) = (uint4)(round_to_tf32(bits.x), round_to_tf32(bits.y),
                                                               round_to_tf32(bits.z), round_to_tf32(bits.w));
#else
        const uint2 first = split_to_bf16x2(as_float2(bits.lo)), second = split_to_bf16x2(as_float2(bits.hi));
        const uint2 high = (uint2)(first.x, second.x), low = (uint2)(first.y, second.y);
        // Odd rows store their low parts first, and so in other banks than even rows.
        const int place = SWIZZLED(row, chunk % 4 + row % 2 * 4) + chunk / 4 * 8;
        *(local uint2*)(rows + place) = row % 2 ? low : high;
        *(local uint2*)(rows + (place ^ 64)) = row % 2 ? high : low;
#endif
    }
}

// A band's registers for half of a K tile: two slices of tf32, or the high and the low part of one of bf16.
FUNCTION void load_half(uint fragments[2][4], local const uchar* left, int band, int part) {
#if IS_TF32
    UNROLL
    for (int slice = 0; slice < 2; ++slice) {
        LOAD_MATRICES(fragments[slice],
                      left + SWIZZLED(BAND_ROW(band) + LANE % 16, part * 4 + slice * 2 + LANE / 16));
        UNROLL
        for (int i = 0; i < 4; ++i) fragments[slice][i] = round_to_tf32(fragments[slice][i]);
    }
#else
    UNROLL
    for (int i = 0; i < 4; ++i) {
        const int row = BAND_ROW(band) + LANE / 4 + i % 2 * 8, chunk = part * 2 + i / 2 + LANE % 4 / 2 * 4;
        const uint2 parts =
            split_to_bf16x2(*(local const float2*)(left + SWIZZLED(row, chunk) + LANE % 2 * 8));
        fragments[0][i] = parts.x;
        fragments[1][i] = parts.y;
    }
#endif
}

#if IS_TF32
#define FRAGMENT_FLAGS ", 1, 1, 1;"
#else
#define FRAGMENT_FLAGS ", 1, 1, 1, 0;"
#endif
#define MULTIPLY_FRAGMENT(band, left, right)                                                                 \
    asm volatile(SM_90A("wgmma.mma_async.sync.aligned." WGMMA_FORM " {" SUM_PLACES                           \
                        "}, " FRAGMENT_PLACES FRAGMENT_FLAGS)                                                \
                 : SUM_OPERANDS(band)                                                                        \
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right))

// Unlike one from local memory, a multiplication from registers holds up its warps until it has read them.
FUNCTION void convert_and_multiply(float sums[][BAND_SUMS], local const uchar* left,
                                   local const uchar* right) {
    AWAIT_MULTIPLIES(0);
    uint lefts[BANDS * 2][2][4];
    UNROLL
    for (int i = 0; i < BANDS * 2; ++i) load_half(lefts[i], left, i / 2, i % 2);
    // Nothing may write these registers after the fence.
    UNROLL
    for (int i = 0; i < BANDS * 16; ++i) asm volatile("" : "+r"(lefts[i / 8][i / 4 % 2][i % 4]));
    local const uchar* const rights = right + WARP_COLUMN * 128;
    BEGIN_MULTIPLIES();
    UNROLL
    for (int i = 0; i < BANDS * 2; ++i) {
#if IS_TF32
        MULTIPLY_FRAGMENT(sums[i / 2], lefts[i][0], swizzled_matrix(rights, i % 2 * 4));
        MULTIPLY_FRAGMENT(sums[i / 2], lefts[i][1], swizzled_matrix(rights, i % 2 * 4 + 2));
#else
        MULTIPLY_FRAGMENT(sums[i / 2], lefts[i][1], swizzled_matrix(rights, i % 2 * 2));
        MULTIPLY_FRAGMENT(sums[i / 2], lefts[i][0], swizzled_matrix(rights, i % 2 * 2 + 4));
        MULTIPLY_FRAGMENT(sums[i / 2], lefts[i][0], swizzled_matrix(rights, i % 2 * 2));
#endif
    }
    COMMIT_MULTIPLIES();
}
