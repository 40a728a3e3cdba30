// The MAXIMUM or the mean of each window, for PIXELS x CHANNELS results. With COUNT_PADDING the mean
// counts the padding, up to PADDED_Z, _Y and _X, but not an overhang beyond it. Neighbouring items take
// neighbouring channels, or pixels if those lie side by side: ALONG_PIXELS. Follows window.cl.

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t element = (tile * ITEMS + ITEM) * WIDTH;
    const index_t pixel = ALONG_PIXELS ? element % PIXELS : element / CHANNELS;
    const index_t channel = ALONG_PIXELS ? element / PIXELS : element % CHANNELS;
    if (ALONG_PIXELS ? channel >= CHANNELS : pixel >= PIXELS) return;

    const Place origin = window_origin(ARGUMENTS, pixel);
    const float neutral = MAXIMUM ? -INFINITY : 0;
    FLOATS(WIDTH) result = neutral;
    int count = 0;
#if TAPS <= 9
    UNROLL
#else
    _Pragma("unroll 8")
#endif
    for (int tap = 0; tap < TAPS; ++tap) {
        const Place at = tap_place(ARGUMENTS, origin, tap);
        const bool inside = in_image(ARGUMENTS, at);
        VECTOR(INPUT_TYPE, WIDTH) stored = NARROW(INPUT_TYPE, WIDTH, (FLOATS(WIDTH))neutral);
        if (inside) stored = STORED(INPUT_TYPE, WIDTH, input + INPUT_AT(at.image, at.z, at.y, at.x, channel));
        const FLOATS(WIDTH) value = WIDEN(INPUT_TYPE, WIDTH, stored);
        const bool has_no_nan = sizeof(INPUT_TYPE) == 1;
        result = !MAXIMUM ? result + value : has_no_nan ? fmax(result, value) : LARGER(result, value);
        count += COUNT_PADDING ? at.z < PADDED_Z && at.y < PADDED_Y && at.x < PADDED_X : inside;
    }
    store_result(ARGUMENTS, 0, pixel, channel, MAXIMUM ? result : result / (float)count);
}
