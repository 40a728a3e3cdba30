// For kernels that work along each of LINES lines of LENGTH elements, as SCALAR values of any type.
// LANES neighbouring items, a power of two, share a line.

#define LANE (ITEM % LANES)
#define LINE_OF(tile) ((tile) * (ITEMS / LANES) + ITEM / LANES)
#define ELEMENT(line, index) READ_INPUT(INPUT_AT(line, index))

// What COMBINE may name. Unlike isnan, comparing a value with itself serves every type.
#define REPLACE(a, b) (b)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
