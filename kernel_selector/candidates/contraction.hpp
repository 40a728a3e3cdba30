#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// A matmul or a convolution seen as batches of rows x columns sums over a depth: the part that all tiers
/// share. A tier first asks for the layouts that it needs, and then has the addressing defined.
class Contraction {
public:
    explicit Contraction(const Problem& problem);

    Dimension batches;
    Dimension rows;
    Dimension columns;
    Dimension depth;

    const Problem& problem() const { return problem_; }
    const ResultSpace& space() const { return space_; }
    Dimension operations() const { return 2 * batches * rows * columns * depth; }
    /// True for a product of bytes, whose sums are i32.
    bool is_integer() const { return problem_.operation.precision == ElementType::i32; }
    /// The type in which a fast tier reads an input: the operation's precision, or a byte's own.
    ElementType element_of(std::size_t input) const {
        return is_integer() ? problem_.inputs[input].element : problem_.operation.precision;
    }
    Dimension depth_bytes() const { return depth * size_of(element_of(0)); }
    /// The elements in 16 bytes.
    std::int64_t chunk() const { return 16 / size_of(element_of(0)); }
    Dimension tiles(std::int64_t tile_rows, std::int64_t tile_columns) const;
    /// True if the kernel may count on tiles of that length to end at the edge.
    bool fits(const Dimension& size, std::int64_t tile) const {
        return !problem_.is_provisional && is_multiple(size, tile);
    }
    /// False where the left operand is a matrix in memory, as it is for a 1 x 1 convolution too.
    bool has_window() const { return has_window_; }
    /// Has even a 1 x 1 convolution read its image through a window.
    void keep_window() { has_window_ = true; }
    /// True for a convolution in groups or phases, whose columns lie along one axis of the weights.
    bool has_groups() const { return convolution_ && batches != 1; }
    bool is_right_packable() const { return problem_.packable[right_input_]; }

    /// The steps of the depth that are neighbouring channels of one tensor, from any multiple of this.
    Dimension left_run() const;
    /// The longest aligned run along the depth, a power of two up to `limit`.
    std::int64_t left_width(std::int64_t limit) const;
    std::int64_t right_width(std::int64_t limit) const;
    bool is_left_contiguous() const;
    /// True if the result has long rows in line, of which fewer than 4 elements can be stored as one vector.
    bool has_unaligned_rows() const;
    /// True if both operands, as they have been asked for, are of that type.
    bool reads_only(ElementType element) const;
    /// The elements from one row of a matrix to the next, if that is always the same and positive.
    std::optional<Dimension> left_pitch() const { return pitch_of(left_view(0)); }
    std::optional<Dimension> right_pitch() const { return pitch_of(right_view()); }

    /// Asks for an operand in that type, with the depth innermost.
    void pack_left() { pack_left(element_of(0)); }
    void pack_left(ElementType element);
    void pack_right();
    /// Packs the sources of a convolution if their types differ, since they are read through one pointer
    /// type.
    void unify_sources();
    /// Asks for the right operand with `block` columns innermost, and the depth next; see `Layout::Blocking`.
    void block_right(std::int64_t block, std::int64_t interleave);
    /// Packs each operand that lacks that type or aligned runs of `width`.
    void align_operands(std::int64_t width);
    /// Does so for runs of 16 bytes, or says why there can be none.
    std::optional<Declined> align_to_chunks();
    /// The layout that the right operand has after those requests.
    const Layout& right() const { return inputs_[right_input_]; }
    /// The time that those requests add to every run.
    double reorder_seconds() const;

    /// Defines the sizes and both operands, and includes the files that find the left operand.
    void define_operands(KernelBuilder& builder) const;
    /// The same, and the epilogue.
    void define(KernelBuilder& builder, std::int64_t width) const;

    /// The shape of a convolution's image, with all its sources.
    Shape image_shape() const;

private:
    struct View {
        Layout layout;
        Grouping groups;
    };
    /// The left operand over (batch, row, depth), or a source over (image, z, y, x, channel).
    View left_view(std::size_t source) const;
    /// The right operand over (batch, column, depth).
    View right_view() const;
    static std::optional<Dimension> pitch_of(const View& view);
    Integers right_order(bool depth_innermost) const;
    void define_image(KernelBuilder& builder) const;

    const Problem& problem_;
    const Convolution* convolution_;
    std::size_t right_input_;
    std::vector<Layout> inputs_;
    bool has_window_ = false;
    ResultSpace space_;
};

}  // namespace clarion
