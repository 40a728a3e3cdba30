#pragma once

// Problem descriptors in the notation of oneDNN's benchdnn.

#include <clarion/primitives.hpp>

namespace clarion::bench {

/// Splits off the name that may end a descriptor, as in `2x3:3x4_n"name"`. A shell may have eaten the quotes.
std::pair<std::string_view, std::string> split_name(std::string_view descriptor);

/// A convolution or a pooling, as in `mb1ic3ih224oc64oh112kh7sh2ph3`, with all that it leaves out filled in.
struct WindowDescriptor {
    struct Extent {
        std::int64_t input = 1;
        std::int64_t output = 1;
        std::int64_t kernel = 1;
        std::int64_t stride = 1;
        /// The gap between taps, so 0 is dense.
        std::int64_t dilation = 0;
        /// Before the image. What follows it is whatever the output's size needs.
        std::int64_t padding = 0;

        std::int64_t span() const { return (kernel - 1) * (dilation + 1) + 1; }
        std::int64_t padding_after() const;
    };

    bool is_pooling = false;
    std::int64_t groups = 1;
    std::int64_t batch = 2;
    std::int64_t input_channels = 0;
    std::int64_t output_channels = 0;
    /// One to three: depth, height, width.
    std::vector<Extent> extents;

    static WindowDescriptor parse(std::string_view text, bool is_pooling);
    /// Spells out every field, and parses back to the same.
    std::string text() const;
    /// Every field, always for three spatial axes.
    Integers fields() const;

    Integers sizes(std::int64_t Extent::* field) const;
    Window window() const;
};

/// Sizes such as `8x64x32`.
Integers parse_sizes(std::string_view text);

}  // namespace clarion::bench
