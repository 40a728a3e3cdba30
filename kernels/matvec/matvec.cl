// The product of a few ROWS of DEPTH with weights, which have one dense line for each of COLUMNS: `right`, or
// `levels` if it IS_PACKED. If it NORMALIZES, each row is divided by the root of its mean square plus
// EPSILON. If it HAS_FACTORS, each element is then multiplied by its own. DEPTH is a multiple of 16.

#define LOAD_LEFT(width, row, depth) LOAD(LEFT_TYPE, width, left + LEFT_AT(row, depth))
#if HAS_FACTORS
#define LOAD_FACTORS(width, row, depth) LOAD(FACTORS_TYPE, width, factors + FACTORS_AT(row, depth))
#else
#define LOAD_FACTORS(width, row, depth) 1.0f
#endif
#define NORM_OF(squares) (NORMALIZES ? rsqrt((squares) / DEPTH + EPSILON) : 1.0f)

FUNCTION float sum_of_8(float8 values) {
    const float4 pairs = values.lo + values.hi;
    return pairs.x + pairs.y + (pairs.z + pairs.w);
}
