// For kernels that work along each of LINES lines of LENGTH elements, as SCALAR values of any type.
// LANES neighbouring items, a power of two, share a line.

#define LANE (ITEM % LANES)
#define LINE_OF(tile) ((tile) * (ITEMS / LANES) + ITEM / LANES)
#define ELEMENT(line, index) READ_INPUT(INPUT_AT(line, index))

// The place that an index names, counting a negative one from the end, or -1 if there is none.
#define PLACE_OF(given, length) checked_place((given) < 0 ? (long)(given) + (length) : (long)(given), length)
FUNCTION long checked_place(long place, long length) { return place >= 0 && place < length ? place : -1; }

// What COMBINE may name. Unlike isnan, comparing a value with itself serves every type.
#define REPLACE(a, b) (b)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
