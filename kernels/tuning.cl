// The tuner's own kernels, for any work size. Elements of 4, 2 and 1 `bytes` are f32, f16 and levels. Follows
// common.cl.

// The same numbers in every trial, between -1/2 and 1/2, or the lowest two levels.
kernel void fill_with_noise(global uchar* tensor, long elements, long bytes) {
    for (long index = get_global_id(0); index < elements; index += get_global_size(0)) {
        const uint mixed = (uint)index * 2654435761U;
        const float value = (float)((mixed ^ mixed >> 15) * 2246822519U >> 16) / 65536 - 0.5f;
        if (bytes == 1)
            tensor[index] = value > 0;
        else if (bytes == 2)
            vstore_half(value, index, (global half*)tensor);
        else
            ((global float*)tensor)[index] = value;
    }
}

FUNCTION float element_of(global const uchar* tensor, long index, long bytes) {
    if (bytes == 1) return tensor[index];
    return bytes == 2 ? vload_half(index, (global const half*)tensor) : ((global const float*)tensor)[index];
}

// Each item gives its share of the squared error, and of the squared reference where that is finite.
kernel void compare(global const uchar* tensor, long elements, long bytes, global const uchar* reference,
                    global float2* shares) {
    float2 squares = 0;
    for (long index = get_global_id(0); index < elements; index += get_global_size(0)) {
        const float expected = element_of(reference, index, bytes);
        const float2 terms = (float2)(element_of(tensor, index, bytes) - expected, expected);
        if (isfinite(expected)) squares += terms * terms;
    }
    shares[get_global_id(0)] = squares;
}
