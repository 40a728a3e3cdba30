// The WMMA of AMD's RDNA 3, for waves of 32. Each half of a wave holds all 16 lines of A and of B, one in a
// lane. The lower half gets the even lines of D, so A's lines are dealt out in a way that makes those
// neighbours. Follows unit.cl.

#define A_PIECE int4
#define A_PIECES 2
#define A_SOURCE(lane, piece) (int2)((lane) % 2 * 8 + (lane) % 16 / 2, (piece) * 16)
#define B_PIECE int4
#define B_PIECES 2
#define B_SOURCE(lane, piece) (int2)((lane) % 16, (piece) * 16)

#define A_HOLDER(lane, m, byte) (int2)((lane) / 16 * 16 + (m), byte)
#define B_HOLDER A_HOLDER
#define D_PLACE(lane, sum) (int2)(2 * (sum) + (lane) / 16, (lane) % 16)

#if !IS_EMULATED
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

FUNCTION SUMS run_instruction(const int4* a, const int4* b, SUMS sums) {
    const int8 line_of_a = (int8)(a[0], a[1]), line_of_b = (int8)(b[0], b[1]);
#if IS_INTEGER
    sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(!A_IS_UNSIGNED, a[0], !B_IS_UNSIGNED, b[0], sums, 0);
    return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(!A_IS_UNSIGNED, a[1], !B_IS_UNSIGNED, b[1], sums, 0);
#elif IS_BF16
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(as_short16(line_of_a), as_short16(line_of_b), sums);
#else
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(line_of_a), as_half16(line_of_b), sums);
#endif
}
#endif
