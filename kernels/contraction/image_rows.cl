// The left operand of a convolution as an implicit matrix; contraction.cl describes the functions. A batch
// is a group or, if it HAS_PHASES, a shift of the window. A row is a pixel, and the depth runs over the taps
// with GROUP_CHANNELS in each. SOURCE_ADDRESS finds an element of the image, which may be made of several
// tensors. Follows window.cl.

typedef struct {
    Place origin;
    index_t first_channel;
} Row;

FUNCTION Row locate_row(PARAMETERS, index_t batch, index_t row) {
    Row located = {window_origin(ARGUMENTS, row), HAS_PHASES ? 0 : batch * GROUP_CHANNELS};
    if (HAS_PHASES) {
        located.origin.y += batch >> 1;
        located.origin.x += batch & 1;
    }
    return located;
}

FUNCTION bool locate_left(PARAMETERS, Row row, index_t depth, global const LEFT_TYPE** address) {
    const Place at = tap_place(ARGUMENTS, row.origin, (uint)depth / GROUP_CHANNELS);
    const index_t channel = row.first_channel + (index_t)((uint)depth % GROUP_CHANNELS);
    *address = SOURCE_ADDRESS(at.image, at.z, at.y, at.x, channel);
    return in_image(ARGUMENTS, at);
}
