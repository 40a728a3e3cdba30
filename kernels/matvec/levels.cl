// Weights as levels of BITS bits, in runs of 16 that share a scale, and a zero if it HAS_ZEROS. Each line of
// `levels` is a whole number of blocks of BLOCK, and all three tensors are dense.

#if HAS_ZEROS
#define ZERO_OF(block) zeros[block]
#else
#define ZERO_OF(block) (1 << (BITS - 1))
#endif

// The 16 weights from a position in the whole tensor on.
FUNCTION float16 unpack_run(PARAMETERS, uindex_t position) {
    const uint16 lanes = (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
#if BITS == 8
    const uint16 words = ((global const uint4*)levels)[position / 16].s0000111122223333;
#elif BITS == 4
    const uint16 words = ((global const uint2*)levels)[position / 16].s0000000011111111;
#else
    const uint16 words = ((global const uint*)levels)[position / 16];
#endif
    const int16 run = as_int16(words >> lanes * BITS % 32 & ((1 << BITS) - 1));
    return convert_float16(run - ZERO_OF(position / BLOCK)) * READ_SCALES(position / BLOCK);
}
