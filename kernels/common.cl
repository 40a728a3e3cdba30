// What every kernel may use. It stands once at the top of a program, after `index_t` and USE_PTX.
//
// A kernel is generated definitions followed by some of the files here, the last of which defines
//     FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch)
// All ITEMS work-items of a group call it, for one of the launch's tiles. PARAMETERS declares the kernel's
// tensors and run-time sizes, and ARGUMENTS passes them on. For a tensor `name`, NAME_TYPE is its element
// type and NAME_AT(...) the offset of an element.
//
// A kernel hands each result, a vector of WIDTH neighbouring columns, to its generated epilogue:
//     store_result(ARGUMENTS, batch, row, column, values)
// which applies the fused arithmetic and drops lanes beyond the last column. Its two halves,
// `fetch_operands` and `finish_result`, let a kernel start the epilogue's loads early. Where a matmul has a
// pair of sums for each result, the kernel counts columns of sums, and hands over 2 * WIDTH of them.
//
// Under BACKWARD the groups get the tiles in reverse order. A kernel whose groups loop over tiles does
// likewise.
//
// A kernel may become a stage of megakernel.cl. One whose source `awaits_inputs` starts before its inputs
// exist, and all its items call AWAIT_INPUTS() before they touch anything but weights.

#define FUNCTION static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define PASTE_TOKENS(left, right) left##right
#define PASTE(left, right) PASTE_TOKENS(left, right)
#define CEIL_DIVIDE(dividend, divisor) (((dividend) + (divisor) - 1) / (divisor))
// The mask tells the compiler that it is small and not negative, which turns divisions into shifts.
#define ITEM ((int)get_local_id(0) & 1023)

// A wait for another warp or group gives up after some seconds, and sets the kernel's `fault` flag.
#define PATIENCE_CYCLES 8000000000

// How elements and aligned vectors of them are stored. f16 and bf16 are only ever bit patterns.
typedef uchar boolean;
typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
typedef ushort f16, f16x1, bf16, bf16x1;
typedef uint f16x2, bf16x2;
typedef uint2 f16x4, bf16x4;
typedef uint4 f16x8, bf16x8;
typedef uint8 f16x16, bf16x16;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#define DEFINE_VECTORS(type, lane)                                                                           \
    typedef lane type##x1;                                                                                   \
    typedef lane##2 type##x2;                                                                                \
    typedef lane##4 type##x4;                                                                                \
    typedef lane##8 type##x8;                                                                                \
    typedef lane##16 type##x16;
DEFINE_VECTORS(i8, char)
DEFINE_VECTORS(u8, uchar)
DEFINE_VECTORS(boolean, uchar)
DEFINE_VECTORS(i32, int)
DEFINE_VECTORS(f32, float)

#define VECTOR(type, width) PASTE(PASTE(type, x), width)
#define FLOATS(width) VECTOR(f32, width)
#define WIDEN(type, width, stored) PASTE(widen_, type)(width, stored)
#define NARROW(type, width, values) PASTE(narrow_, type)(width, values)
#define TO_INTEGERS(width, values) to_integers(width, values)
#define STORED(type, width, pointer) (*(global VECTOR(type, width)*)(pointer))
#define LOAD(type, width, pointer) WIDEN(type, width, STORED(type, width, pointer))
#define STORE(type, width, pointer, values) STORED(type, width, pointer) = NARROW(type, width, values)

#define to_integers(width, values) convert_int##width(values)
#define widen_i8(width, stored) convert_float##width(stored)
#define widen_u8(width, stored) PASTE(widen_u8x, width)(stored)
#define narrow_i8(width, values) convert_char##width##_sat(values)
#define narrow_u8(width, values) convert_uchar##width##_sat(values)
// OpenCL leaves the width of scalars out of its names.
#define convert_float1 convert_float
#define convert_int1 convert_int
#define convert_char1_sat convert_char_sat
#define convert_uchar1_sat convert_uchar_sat
#define widen_f32(width, stored) (stored)
#define narrow_f32(width, values) (values)
#define widen_f16(width, stored) PASTE(widen_f16x, width)(stored)
#define narrow_f16(width, values) PASTE(narrow_f16x, width)(values)
#define widen_bf16(width, stored) PASTE(widen_bf16x, width)(stored)
#define narrow_bf16(width, values) PASTE(narrow_bf16x, width)(values)

// A vector is converted as its two halves.
#define DEFINE_BY_HALVES(type, width, part)                                                                  \
    FUNCTION f32x##width widen_##type##x##width(type##x##width stored) {                                     \
        return (f32x##width)(widen_##type##x##part(stored.lo), widen_##type##x##part(stored.hi));            \
    }                                                                                                        \
    FUNCTION type##x##width narrow_##type##x##width(f32x##width values) {                                    \
        return (type##x##width)(narrow_##type##x##part(values.lo), narrow_##type##x##part(values.hi));       \
    }

#define widen_u8x1 convert_float
#define widen_u8x2 convert_float2
#define widen_u8x16 convert_float16
#if USE_PTX
// NVIDIA's cards convert bytes at an eighth of the rate of other instructions. So each becomes the low bits
// of 2^23.
FUNCTION float4 widen_u8x4(uchar4 stored) {
    float lanes[4];
    UNROLL
    for (int i = 0; i < 4; ++i)
        asm("prmt.b32 %0, %1, 0x4b000000, %2;" : "=f"(lanes[i]) : "r"(as_uint(stored)), "r"(0x7440 + i));
    return (float4)(lanes[0], lanes[1], lanes[2], lanes[3]) - 8388608.0f;
}

FUNCTION float8 widen_u8x8(uchar8 stored) {
    const uint2 words = as_uint2(stored);
    return (float8)(widen_u8x4(as_uchar4(words.x)), widen_u8x4(as_uchar4(words.y)));
}
#else
#define widen_u8x4 convert_float4
#define widen_u8x8 convert_float8
#endif

FUNCTION float widen_bf16x1(bf16 stored) { return as_float((uint)stored << 16); }
FUNCTION float2 widen_bf16x2(bf16x2 stored) { return as_float2((uint2)(stored << 16, stored & 0xffff0000)); }

FUNCTION bf16 narrow_bf16x1(float value) {
    const uint bits = as_uint(value);
    return isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

FUNCTION bf16x2 narrow_bf16x2(float2 values) {
#if USE_PTX
    bf16x2 stored;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(stored) : "f"(values.x), "f"(values.y));
    return stored;
#else
    return upsample(narrow_bf16x1(values.y), narrow_bf16x1(values.x));
#endif
}

DEFINE_BY_HALVES(bf16, 4, 2)
DEFINE_BY_HALVES(bf16, 8, 4)
DEFINE_BY_HALVES(bf16, 16, 8)

#if USE_PTX
FUNCTION float widen_f16x1(f16 stored) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(stored));
    return value;
}

FUNCTION f16 narrow_f16x1(float value) {
    f16 stored;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(stored) : "f"(value));
    return stored;
}

FUNCTION float2 widen_f16x2(f16x2 stored) {
    float low, high;
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
        : "=f"(low), "=f"(high)
        : "r"(stored));
    return (float2)(low, high);
}

FUNCTION f16x2 narrow_f16x2(float2 values) {
    f16x2 stored;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(stored) : "f"(values.x), "f"(values.y));
    return stored;
}

#define DEFINE_F16(width, part) DEFINE_BY_HALVES(f16, width, part)
#else
#define vload_half1 vload_half
#define vstore_half1 vstore_half
#define DEFINE_F16(width, part)                                                                              \
    FUNCTION f32x##width widen_f16x##width(f16x##width stored) {                                             \
        return vload_half##width(0, (const half*)&stored);                                                   \
    }                                                                                                        \
    FUNCTION f16x##width narrow_f16x##width(f32x##width values) {                                            \
        f16x##width stored;                                                                                  \
        vstore_half##width(values, 0, (half*)&stored);                                                       \
        return stored;                                                                                       \
    }
DEFINE_F16(1, 0)
DEFINE_F16(2, 1)
#endif
DEFINE_F16(4, 2)
DEFINE_F16(8, 4)
DEFINE_F16(16, 8)

// Between a vector and an array of its lanes, in a way that keeps both in registers.
#define FROM_LANES(width, lanes) PASTE(from_lanes_, width)(lanes)
#define FROM_INTEGER_LANES(width, lanes) from_integer_lanes(width, lanes)
#define from_integer_lanes(width, lanes) vload##width(0, lanes)
#define vload1(offset, lanes) (lanes)[0]
#define TO_LANES(width, values, lanes) PASTE(to_lanes_, width)(values, lanes)
#define from_lanes_1(lanes) (lanes)[0]
#define to_lanes_1(values, lanes) (lanes)[0] = (values)
#define DEFINE_LANES(width, part)                                                                            \
    FUNCTION f32x##width from_lanes_##width(const float* lanes) {                                            \
        return (f32x##width)(from_lanes_##part(lanes), from_lanes_##part(lanes + part));                     \
    }                                                                                                        \
    FUNCTION void to_lanes_##width(f32x##width values, float* lanes) {                                       \
        to_lanes_##part(values.lo, lanes);                                                                   \
        to_lanes_##part(values.hi, lanes + part);                                                            \
    }
DEFINE_LANES(2, 1)
DEFINE_LANES(4, 2)
DEFINE_LANES(8, 4)
DEFINE_LANES(16, 8)

// The nearest levels of a byte type, as floats and as bytes. Adding 1.5 * 2^23 rounds at the rate of any sum.
#define ROUNDED(steps, zero) ((steps) + 12582912.0f + ((zero) - 12582912.0f))
#define LEVELS(type, steps, zero) fmin(fmax(ROUNDED(steps, zero), lowest_##type), lowest_##type + 255.0f)
#define QUANTIZE(type, width, steps, zero) quantize_##width(type, steps, zero)
#define lowest_i8 (-128.0f)
#define lowest_u8 0.0f
#define bytes_i8(width) convert_char##width
#define bytes_u8(width) convert_uchar##width
#define quantize_1 LEVELS
#define quantize_2(type, steps, zero) bytes_##type(2)(convert_int2(LEVELS(type, steps, zero)))
#define quantize_16(type, steps, zero) bytes_##type(16)(convert_int16(LEVELS(type, steps, zero)))
#if USE_PTX
// The assembler makes one instruction of two conversions and their packing.
#define DEFINE_PACKING(type, lane, name)                                                                     \
    FUNCTION type##x4 pack_##type##x4(float4 levels) {                                                       \
        uint word;                                                                                           \
        asm("{ .reg .s32 x, y, z, w; .reg .b32 high; cvt.rni.s32.f32 x, %1; cvt.rni.s32.f32 y, %2; "         \
            "cvt.rni.s32.f32 z, %3; cvt.rni.s32.f32 w, %4; cvt.pack.sat." name ".s32.b32 high, w, z, 0; "    \
            "cvt.pack.sat." name ".s32.b32 %0, y, x, high; }"                                                \
            : "=r"(word)                                                                                     \
            : "f"(levels.x), "f"(levels.y), "f"(levels.z), "f"(levels.w));                                   \
        return as_##lane##4(word);                                                                           \
    }                                                                                                        \
    FUNCTION type##x8 pack_##type##x8(float8 levels) {                                                       \
        return as_##lane##8(                                                                                 \
            (uint2)(as_uint(pack_##type##x4(levels.lo)), as_uint(pack_##type##x4(levels.hi))));              \
    }
DEFINE_PACKING(i8, char, "s8")
DEFINE_PACKING(u8, uchar, "u8")
#define quantize_4(type, steps, zero) pack_##type##x4(zero == 0 ? steps : ROUNDED(steps, zero))
#define quantize_8(type, steps, zero) pack_##type##x8(zero == 0 ? steps : ROUNDED(steps, zero))
#else
#define quantize_4(type, steps, zero) bytes_##type(4)(convert_int4(LEVELS(type, steps, zero)))
#define quantize_8(type, steps, zero) bytes_##type(8)(convert_int8(LEVELS(type, steps, zero)))
#endif

// For the formulas of pointwise functions. Unlike fmin and fmax, comparisons let a NaN through.
#define CLAMP(x, low, high) ((x < low ? low : x) > high ? high : (x < low ? low : x))
#define LARGER(a, b) ((a) > (b) || isnan(a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || isnan(a) ? (a) : (b))
// A CPU would trap on a zero divisor, or on the lowest value divided by -1.
#define DIVIDE_INTEGERS(type, a, b) (b == 0 ? 0 : b < 0 && b == (type)(-1) ? -a : a / b)

FUNCTION long integer_power(long base, long exponent) {
    ulong result = exponent >= 0 || abs(base) == 1, square = base;
    for (ulong rest = abs(exponent); rest > 0; rest /= 2, square *= square)
        if (rest % 2) result *= square;
    return result;
}

// An epilogue defines RELU, CLAMP_FLOATS, SIGMOID, GELU, SIN and COS as the precise forms, or as the fast
// ones if it stores f16 or bf16.
#define PRECISE_RELU(type, x) (x < 0.0f ? (type)0 : x)
#define PRECISE_CLAMP_FLOATS CLAMP
// A GPU's quotient may be 2.5 units in the last place off, which decides ties when it is then rounded to an
// integer. One step on the remainder corrects it. Zeros and infinities stay as they are.
#define PLAIN_DIVIDE(a, b) (a / b)
#define CORRECTED_DIVIDE(a, b) (isnormal(QUOTIENT_ERROR(a, b)) ? a / b + QUOTIENT_ERROR(a, b) : a / b)
#define QUOTIENT_ERROR(a, b) (fma(-(a / b), b, a) / b)
#define PRECISE_SIGMOID(x) (1.0f / (1.0f + exp(-(x))))
#define PRECISE_GELU(x) (0.5f * x * (1.0f + erf(x * M_SQRT1_2_F)))
// A CPU's driver may compute erf one lane at a time. This takes the normal distribution's tail beyond |x| as
// a power of two, whose exponent is a minimax fit up to 5.9. It is within 4e-8 of GELU, and so no worse.
#define VECTOR_GELU(x) (x * (x < 0.0f ? NORMAL_TAIL(fabs(x)) : 1.0f - NORMAL_TAIL(fabs(x))))
#define NORMAL_TAIL(a) (a > 5.9f ? 0.0f : 0.5f * exp2(a * TAIL_SLOPE(a)))
#define TAIL_SLOPE(a)                                                                                        \
    (-1.1511048f + a * (-0.45921358f + a * (-0.052469008f + a * (7.0002745e-3f + a * TAIL_REST(a)))))
#define TAIL_REST(a)                                                                                         \
    (-5.929841e-5f + a * (-2.3945839e-4f + a * (5.9740345e-5f + a * (-6.8631643e-6f + a * 3.1985547e-7f))))
#define FAST_SIGMOID(x) FAST_RECIPROCAL(1.0f + FAST_EXP2((x) * -M_LOG2E_F))
// The logit of the normal distribution function as an odd polynomial: within 3e-5 of GELU everywhere.
#define FAST_GELU(x) (x * FAST_RECIPROCAL(1.0f + FAST_EXP2(x * GELU_SLOPE(fmin(x * x, 50.0f)))))
#define GELU_SLOPE(square) (-2.3011213f + square * (-0.10677572f + square * 0.0010142630f))

#if USE_PTX
// One instruction for each lane. OpenCL C's own spellings take two to four.
#define DEFINE_LANEWISE_PART(name, width, part)                                                              \
    FUNCTION f32x##width name##_##width(f32x##width a, f32x##width b) {                                      \
        return (f32x##width)(name##_##part(a.lo, b.lo), name##_##part(a.hi, b.hi));                          \
    }
#define DEFINE_LANEWISE_PARTS(name)                                                                          \
    DEFINE_LANEWISE_PART(name, 2, 1)                                                                         \
    DEFINE_LANEWISE_PART(name, 4, 2)                                                                         \
    DEFINE_LANEWISE_PART(name, 8, 4)
#define DEFINE_LANEWISE(name, instruction)                                                                   \
    FUNCTION float name##_1(float a, float b) {                                                              \
        float result;                                                                                        \
        asm(instruction : "=f"(result) : "f"(a), "f"(b));                                                    \
        return result;                                                                                       \
    }                                                                                                        \
    DEFINE_LANEWISE_PARTS(name)
DEFINE_LANEWISE(at_least, "max.NaN.f32 %0, %1, %2;")
DEFINE_LANEWISE(at_most, "min.NaN.f32 %0, %1, %2;")
DEFINE_LANEWISE(fast_exp2, "ex2.approx.ftz.f32 %0, %1;")
DEFINE_LANEWISE(fast_reciprocal, "rcp.approx.ftz.f32 %0, %1;")
// The sine of x and so many turns more, within 1e-6 up to 1e8. The library's carries a long path for larger
// x, of which an unrolled epilogue would hold a hundred copies. The polynomial is a minimax fit over one
// turn, raised so that its peak reaches 1.
FUNCTION float fast_sine_1(float x, float phase) {
    const float high = 0.15915494f, low = 6.4206382e-9f;
    const float turns = fma(x, low, fma(x, high, -rint(x * high))) + phase;
    const float part = turns - rint(turns), square = part * part;
    const float tail = -76.59574f + square * (41.26272f - square * 12.349353f);
    const float sine = part * (6.2831864f + square * (-41.341537f + square * (81.59813f + square * tail)));
    return at_most_1(at_least_1(sine, -1), 1);
}
DEFINE_LANEWISE_PARTS(fast_sine)
#define FAST_SIN(x) PASTE(fast_sine_, WIDTH)(x, 0)
#define FAST_COS(x) PASTE(fast_sine_, WIDTH)(x, 0.25f)
#define FAST_RELU(type, x) PASTE(at_least_, WIDTH)(x, 0)
#define FAST_CLAMP_FLOATS(x, low, high) PASTE(at_most_, WIDTH)(PASTE(at_least_, WIDTH)(x, low), high)
#define FAST_EXP2(x) PASTE(fast_exp2_, WIDTH)(x, 0)
#define FAST_RECIPROCAL(x) PASTE(fast_reciprocal_, WIDTH)(x, 0)
// Rounding keeps numbers in order, so constant bounds can be applied after it, to two values at once.
#define DEFINE_CLAMPED(type)                                                                                 \
    FUNCTION uint clamped_##type##x2(float2 values, float low, float high) {                                 \
        uint pair = narrow_##type##x2(values);                                                               \
        if (low == 0)                                                                                        \
            asm("cvt.rn.relu." #type "x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(values.x), "f"(values.y));      \
        else                                                                                                 \
            asm("max.NaN." #type "x2 %0, %0, %1;" : "+r"(pair) : "r"(narrow_##type##x2(low)));               \
        if (high < INFINITY)                                                                                 \
            asm("min.NaN." #type "x2 %0, %0, %1;" : "+r"(pair) : "r"(narrow_##type##x2(high)));              \
        return pair;                                                                                         \
    }                                                                                                        \
    FUNCTION uint4 clamped_##type##x8(float8 values, float low, float high) {                                \
        return (uint4)(clamped_##type##x2(values.s01, low, high), clamped_##type##x2(values.s23, low, high), \
                       clamped_##type##x2(values.s45, low, high),                                            \
                       clamped_##type##x2(values.s67, low, high));                                           \
    }
DEFINE_CLAMPED(f16)
DEFINE_CLAMPED(bf16)
#else
#define FAST_RELU PRECISE_RELU
#define FAST_CLAMP_FLOATS CLAMP
#define FAST_SIN sin
#define FAST_COS cos
#define FAST_EXP2 native_exp2
#define FAST_RECIPROCAL native_recip
#endif
