// A matrix unit, as a sub-group of LANES items sees it. One step computes
//     D[m][n] += the sum over 32 bytes of depth of A[m][k] * B[n][k]
// for FRAGMENT_COLUMNS lines of A and FRAGMENT_ROWS lines of B, whose elements are of A_TYPE and B_TYPE.
//
// Kernels give their rows to B and their columns to A. Every vendor's lane then holds OWN_SUMS neighbouring
// columns of one row, which is the vector that an epilogue takes.
//
// The file of one instruction comes between this and fragments.cl. It says what a lane loads:
//     A_PIECES of the type A_PIECE, and A_SOURCE(lane, piece), the line and byte of each; likewise for B
// and what the vendor's specification says, from which fragments.cl can emulate the instruction:
//     A_HOLDER(lane, m, byte)    the lane that holds that byte of A[m], and where; likewise for B
//     D_PLACE(lane, sum)         the m and n of one of a lane's sums
// Unless the unit IS_EMULATED, it also defines `run_instruction`.

#define LANE (ITEM % LANES)
#define SUB_GROUP (ITEM / LANES)
#define OWN_ROW (LANE % FRAGMENT_ROWS)
#define OWN_COLUMN (LANE / FRAGMENT_ROWS * OWN_SUMS)

#if IS_INTEGER
#define SUM int
#else
#define SUM float
#endif
#define SUMS PASTE(SUM, OWN_SUMS)
