// Converts between one frame and one item of a row-major tensor, with a work-item for each pixel.
//
// TO_IMAGE, IS_NV12, IS_BUFFER    the direction, the format, and whether the frame lies in a buffer
// ELEMENT, CHANNELS, CHANNELS_LAST    the tensor's type and shape
// TENSOR_ORDER, MEAN, SCALE    its channels as a swizzle of RGBA, and their normalisation in that order
// RED_SHARE, BLUE_SHARE, FULL_RANGE    how luma and chroma stand for colours
//
// It stands alone, without common.cl. Samples run from 0 to 255 throughout.

#define PASTE_TOKENS(left, right) left##right
#define PASTE(left, right) PASTE_TOKENS(left, right)
#define LOAD PASTE(load_, ELEMENT)
#define STORE PASTE(store_, ELEMENT)
#define load_f32(index, tensor) ((global float*)tensor)[index]
#define load_f16(index, tensor) vload_half(index, (global half*)tensor)
#define load_u8(index, tensor) tensor[index]
#define store_f32(value, index, tensor) load_f32(index, tensor) = value
#define store_f16(value, index, tensor) vstore_half(value, index, (global half*)tensor)
#define store_u8(value, index, tensor) tensor[index] = convert_uchar_sat_rte(value)

#if CHANNELS_LAST
#define INDEX(channel, at) (((item * height + at.y) * width + at.x) * CHANNELS + channel)
#else
#define INDEX(channel, at) (((item * CHANNELS + channel) * height + at.y) * width + at.x)
#endif

#define GREEN_SHARE (1.0f - RED_SHARE - BLUE_SHARE)
#define YUV_ORIGIN (float3)(FULL_RANGE ? 0.0f : 16.0f, 128.0f, 128.0f)
// What one step of Y, U and V adds to luma, to blue minus luma and to red minus luma.
#define YUV_STEP                                                                                             \
    ((float3)(1.0f, 2.0f - 2.0f * BLUE_SHARE, 2.0f - 2.0f * RED_SHARE) * 255.0f /                            \
     (FULL_RANGE ? (float3)(255.0f) : (float3)(219.0f, 224.0f, 224.0f)))

#if TO_IMAGE
#define PLANE write_only image2d_t
#else
#define PLANE read_only image2d_t
#endif

#if IS_BUFFER
#define FRAME global uchar *frame, long pitch
#define PIXEL_AT(at) (frame + at.y * pitch + at.x * (IS_NV12 ? 1 : 4))
#define CHROMA_AT(at) (frame + (height + at.y / 2) * pitch + at.x / 2 * 2)
#elif IS_NV12
#define FRAME PLANE frame, PLANE chroma
#else
#define FRAME PLANE frame
#endif

#if TO_IMAGE

static float4 load_color(global uchar* tensor, long item, long width, long height, int2 at) {
    float values[4] = {0.0f};
    for (int channel = 0; channel < CHANNELS; ++channel) values[channel] = LOAD(INDEX(channel, at), tensor);
    float4 color = (vload4(0, values) / SCALE + MEAN).TENSOR_ORDER;
    if (CHANNELS == 3) color.w = 255.0f;
    return fmin(fmax(color, 0.0f), 255.0f);
}

static float3 yuv_of(float4 color) {
    const float luma = RED_SHARE * color.x + GREEN_SHARE * color.y + BLUE_SHARE * color.z;
    return (float3)(luma, color.z - luma, color.x - luma) / YUV_STEP + YUV_ORIGIN;
}

// Rounded here, since devices differ in how they round what is written to an image.
#define WRITE(plane, at, samples) write_imagef(plane, at, rint(samples) / 255.0f)

kernel void convert_image(global uchar* tensor, long item, long width, long height, FRAME) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= width) return;
    float4 color = load_color(tensor, item, width, height, at);
#if !IS_NV12 && IS_BUFFER
    vstore4(convert_uchar4_sat_rte(color), 0, PIXEL_AT(at));
#elif !IS_NV12
    WRITE(frame, at, color);
#else
    const float luma = yuv_of(color).x;
    // The first pixel of each 2 x 2 block also writes the chroma of the block's mean.
    const bool is_first = at.x % 2 == 0 && at.y % 2 == 0;
    for (int other = 1; is_first && other < 4; ++other)
        color += load_color(tensor, item, width, height, at + (int2)(other % 2, other / 2));
    const float2 uv = yuv_of(color / 4.0f).yz;
#if IS_BUFFER
    *PIXEL_AT(at) = convert_uchar_sat_rte(luma);
    if (is_first) vstore2(convert_uchar2_sat_rte(uv), 0, CHROMA_AT(at));
#else
    WRITE(frame, at, (float4)(luma));
    if (is_first) WRITE(chroma, at / 2, (float4)(uv, uv));
#endif
#endif
}

#else

static float4 color_of(float3 yuv) {
    const float3 differences = (yuv - YUV_ORIGIN) * YUV_STEP;
    const float red = differences.x + differences.z;
    const float blue = differences.x + differences.y;
    const float green = (differences.x - RED_SHARE * red - BLUE_SHARE * blue) / GREEN_SHARE;
    return clamp((float4)(red, green, blue, 255.0f), 0.0f, 255.0f);
}

constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
#define READ(plane, at) rint(read_imagef(plane, nearest, at) * 255.0f)

kernel void convert_image(global uchar* tensor, long item, long width, long height, FRAME) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= width) return;
#if IS_NV12 && IS_BUFFER
    const float4 color = color_of((float3)((float)*PIXEL_AT(at), convert_float2(vload2(0, CHROMA_AT(at)))));
#elif IS_NV12
    const float4 color = color_of((float3)(READ(frame, at).x, READ(chroma, at / 2).xy));
#elif IS_BUFFER
    const float4 color = convert_float4(vload4(0, PIXEL_AT(at)));
#else
    const float4 color = READ(frame, at);
#endif
    float values[4];
    vstore4((color.TENSOR_ORDER - MEAN) * SCALE, 0, values);
    for (int channel = 0; channel < CHANNELS; ++channel) STORE(values[channel], INDEX(channel, at), tensor);
}

#endif
