// The MFMA of AMD's CDNA 3, for waves of 64. Each quarter of a wave holds 8 bytes of all 16 lines of A and of
// B, and 4 lines of D. Follows unit.cl.

#define A_PIECE long
#define A_PIECES 1
#define A_SOURCE(lane, piece) (int2)((lane) % 16, (lane) / 16 * 8)
#define B_PIECE long
#define B_PIECES 1
#define B_SOURCE A_SOURCE

#define A_HOLDER(lane, m, byte) (int2)((byte) / 8 * 16 + (m), (byte) % 8)
#define B_HOLDER A_HOLDER
#define D_PLACE(lane, sum) (int2)((lane) / 16 * 4 + (sum), (lane) % 16)

#if !IS_EMULATED
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define BYTE_PRODUCTS(a, b, sums) __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, sums, 0, 0, 0)

FUNCTION SUMS run_instruction(const long* a, const long* b, SUMS sums) {
#if IS_INTEGER
    // It takes only signed bytes. An unsigned x is (x ^ low) - low, where low is -128.
    const long low = 0x8080808080808080;
    const long signed_a = A_IS_UNSIGNED ? *a ^ low : *a, signed_b = B_IS_UNSIGNED ? *b ^ low : *b;
    if (A_IS_UNSIGNED) sums -= BYTE_PRODUCTS(low, signed_b, (int4)0);
    if (B_IS_UNSIGNED) sums -= BYTE_PRODUCTS(signed_a, low, (int4)0);
    if (A_IS_UNSIGNED && B_IS_UNSIGNED) sums += 32 * 128 * 128;
    return BYTE_PRODUCTS(signed_a, signed_b, sums);
#elif IS_BF16
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(as_short4(*a), as_short4(*b), sums, 0, 0, 0);
#else
    return __builtin_amdgcn_mfma_f32_16x16x16f16(as_half4(*a), as_half4(*b), sums, 0, 0, 0);
#endif
}
#endif
