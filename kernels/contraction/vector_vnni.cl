// Multiplies bytes for vector.cl with AVX-512 VNNI, which adds four products to each of 16 sums. The right
// operand has four steps of the depth in each word. Follows contraction.cl.
//
// The instruction takes one unsigned and one signed operand. Where both are alike it FLIPS_RIGHT by 128, and
// makes up for that with the sum of each row.

// A refusal now lets another kernel stand in. One at the first launch, when PoCL makes the code, would not.
#ifndef __AVX512F__
#error "the driver does not compile for AVX-512"
#endif

typedef struct {
    int16 products[TILE_ROWS][VECTORS];
    int16 rows[TILE_ROWS];
} Sums;

#define RESULT(sums, i, j) ((sums).products[i][j] + (sums).rows[i] * (LEFT_IS_SIGNED ? -128 : 128))

FUNCTION int16 add_products(int16 sums, int16 left, int16 right) {
    __asm__("vpdpbusd %2, %1, %0"
            : "+v"(sums)
            : "v"(LEFT_IS_SIGNED ? right : left), "v"(LEFT_IS_SIGNED ? left : right));
    return sums;
}

FUNCTION void multiply_run(global const LEFT_TYPE** lefts, global const RIGHT_TYPE* rights, index_t steps,
                           bool has_padding, Sums* sums) {
    for (index_t step = 0; step < steps; step += 4, rights += 4 * VECTORS * WIDTH) {
        int16 words[VECTORS];
        UNROLL
        for (int j = 0; j < VECTORS; ++j)
            words[j] = ((global const int16*)rights)[j] ^ (FLIPS_RIGHT ? (int)0x80808080 : 0);
        UNROLL
        for (int i = 0; i < TILE_ROWS; ++i) {
            if (has_padding && lefts[i] == 0) continue;
            const int16 factors = *(global const int*)(lefts[i] + step);
            UNROLL
            for (int j = 0; j < VECTORS; ++j)
                sums->products[i][j] = add_products(sums->products[i][j], factors, words[j]);
            if (FLIPS_RIGHT) sums->rows[i] = add_products(sums->rows[i], factors, 0x01010101);
        }
    }
}
