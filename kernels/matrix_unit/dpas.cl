// Intel's DPAS, of cl_intel_subgroup_matrix_multiply_accumulate, for sub-groups of 8 or 16. A lane holds a
// whole line of B, and its share of each line of A. Follows unit.cl.

#define SHARE (32 / LANES)
#if LANES == 8
#define SIGNED_SHARE int
#else
#define SIGNED_SHARE short
#endif

// The functions are overloaded on these types.
#if A_IS_UNSIGNED
#define A_PIECE PASTE(u, SIGNED_SHARE)
#else
#define A_PIECE SIGNED_SHARE
#endif
#if B_IS_UNSIGNED
#define B_WORD uint
#else
#define B_WORD int
#endif

#define A_PIECES 8
#define A_SOURCE(lane, piece) (int2)(piece, (lane) * SHARE)
#define B_PIECE PASTE(B_WORD, 4)
#define B_PIECES 2
#define B_SOURCE(lane, piece) (int2)(lane, (piece) * 16)

#define A_HOLDER(lane, m, byte) (int2)((byte) / SHARE, (m) * SHARE + (byte) % SHARE)
#define B_HOLDER(lane, n, byte) (int2)(n, byte)
#define D_PLACE(lane, sum) (int2)(sum, lane)

#if !IS_EMULATED
#define TYPED_NAME PASTE(PASTE(intel_sub_group_, A_TYPE), PASTE(_, B_TYPE))

FUNCTION SUMS run_instruction(const A_PIECE* a, const B_PIECE* b, SUMS sums) {
    const PASTE(A_PIECE, 8) shares = (PASTE(A_PIECE, 8))(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    const PASTE(B_WORD, 8) line = (PASTE(B_WORD, 8))(b[0], b[1]);
#if IS_INTEGER
    return PASTE(TYPED_NAME, _matrix_mad_k32)(shares, line, sums);
#else
    return PASTE(TYPED_NAME, _matrix_mad_k16)(shares, line, sums);
#endif
}
#endif
