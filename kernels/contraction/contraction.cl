// A contraction computes, for each of BATCHES, ROWS x COLUMNS sums over DEPTH: the M, N and K of a GEMM. Each
// adds up left(row, depth) * right[RIGHT_AT(batch, column, depth)] in the type ACCUMULATOR, which is i32 for
// bytes and otherwise f32.
//
// Every tier finds the left operand through two functions, of matrix_rows.cl or of image_rows.cl:
//     Row locate_row(PARAMETERS, index_t batch, index_t row)
//     bool locate_left(PARAMETERS, Row row, index_t depth, global const LEFT_TYPE** address)
// The second says whether the address may be read. If not, the element is zero.

#define TILES_DOWN(tile_rows) CEIL_DIVIDE(ROWS, tile_rows)
#define TILES_ACROSS(tile_columns) CEIL_DIVIDE(COLUMNS, tile_columns)
