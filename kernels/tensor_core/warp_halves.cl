// For kernels whose warps arrange their own fragments of HALF, which is f16 or bf16, as HALVES_FORM says.

#define WARP (ITEM >> 5)
#define LANE (ITEM & 31)

// sums[16 x 8] += left[16 x 16] * right[16 x 8]
FUNCTION void multiply_halves(float* sums, uint4 left, uint first_right, uint second_right) {
    asm("mma.sync.aligned." HALVES_FORM " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(first_right), "r"(second_right));
}

FUNCTION uint pair_of(float first, float second) { return NARROW(HALF, 2, (float2)(first, second)); }
