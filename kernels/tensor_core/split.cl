// How f32 factors become ones that tensor cores take.
//
// Split into a high and a low part, a product is low * high + high * low + high * high: with bf16 parts to 16
// bits, and with tf32 parts to 21. A high part is never infinite, since infinity less itself is NaN. So the
// low part carries an infinity, and the finite products after it leave it as it is.

// The multiplication would cut f32 off, and that bias adds up from layer to layer.
FUNCTION uint round_to_tf32(uint bits) {
    uint rounded;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(bits)));
    return rounded;
}

// Both give the high part and then the low one.
FUNCTION uint2 split_to_tf32(uint bits) {
    const uint high = as_uint(fmin(fmax(as_float(bits), -FLT_MAX), FLT_MAX)) & 0xffffe000;
    return (uint2)(high, as_uint(as_float(bits) - as_float(high)));
}

FUNCTION uint2 split_to_bf16x2(float2 values) {
    bf16x2 high;
    asm("cvt.rn.satfinite.bf16x2.f32 %0, %2, %1;" : "=r"(high) : "f"(values.x), "f"(values.y));
    return (uint2)(high, narrow_bf16x2(values - widen_bf16x2(high)));
}
