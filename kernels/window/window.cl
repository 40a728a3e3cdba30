// The geometry of a sliding window. For each of the axes Z, Y and X there are INPUT_, OUTPUT_, KERNEL_,
// STRIDE_, DILATION_ and PAD_ (before the image); an image with fewer axes has sizes of 1 in front.
// A pixel is an output position, numbered through the images of the batch.

#define TAPS (KERNEL_Z * KERNEL_Y * KERNEL_X)

typedef struct {
    index_t image, z, y, x;
} Place;

// The input position of a pixel's first tap, which may lie in the padding.
FUNCTION Place window_origin(PARAMETERS, index_t pixel) {
    const uindex_t line = (uindex_t)pixel / OUTPUT_X, plane = line / OUTPUT_Y;
    const Place origin = {plane / OUTPUT_Z, (index_t)(plane % OUTPUT_Z) * STRIDE_Z - PAD_Z,
                          (index_t)(line % OUTPUT_Y) * STRIDE_Y - PAD_Y,
                          (index_t)((uindex_t)pixel % OUTPUT_X) * STRIDE_X - PAD_X};
    return origin;
}

FUNCTION Place tap_place(PARAMETERS, Place origin, uint tap) {
    origin.z += KERNEL_Z == 1 ? 0 : (int)(tap / (KERNEL_X * KERNEL_Y)) * DILATION_Z;
    origin.y += (int)(tap / KERNEL_X % KERNEL_Y) * DILATION_Y;
    origin.x += (int)(tap % KERNEL_X) * DILATION_X;
    return origin;
}

// A negative coordinate is huge when unsigned. An axis whose windows never leave the image needs no test.
#define STAYS_INSIDE(axis)                                                                                   \
    (PAD_##axis == 0 &&                                                                                      \
     (OUTPUT_##axis - 1) * STRIDE_##axis + (KERNEL_##axis - 1) * DILATION_##axis < INPUT_##axis)
#define IS_INSIDE(axis, coordinate) (STAYS_INSIDE(axis) || (uindex_t)(coordinate) < (uindex_t)INPUT_##axis)

FUNCTION bool in_image(PARAMETERS, Place place) {
    return IS_INSIDE(Z, place.z) && IS_INSIDE(Y, place.y) && IS_INSIDE(X, place.x);
}
