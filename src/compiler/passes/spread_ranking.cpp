#include "compiler/passes/spread_ranking.hpp"

#include "compiler/passes/long_lines.hpp"
#include "compiler/passes/rewriting.hpp"

#include <bit>
#include <cmath>

namespace clarion {
namespace {

/// Looks each of `places` up in its own line. Both are [outer, along the line, inner].
Result& pick_from_lines(Rewriter& rewriter, Result& lines, Result& places) {
    using enum Function;
    const Dimension& outer = lines.shape()[0];
    const std::int64_t length = lines.shape()[1].value(), inner = lines.shape()[2].value();
    Result& blocks = rewriter.reshape(rewriter.add(Range{0, outer, length * inner}, {}), {outer, 1, 1});
    Result& starts = rewriter.apply(add, {&blocks, &rewriter.add(Range{0, inner}, {})});
    Result& steps = rewriter.apply(multiply, {&places, &rewriter.scalar(inner, ElementType::i64)});
    return rewriter.add(Gather{0}, {&rewriter.reshape(lines, {element_count(lines.shape())}),
                                    &rewriter.apply(add, {&starts, &steps})});
}

/// The places of each whole piece's best, and of all that follows those pieces. Equal elements keep their
/// order.
Result& finalists_of(Rewriter& rewriter, Result& lines, std::int64_t count, bool largest) {
    const Dimension &outer = lines.shape()[0], &inner = lines.shape()[2];
    const std::int64_t length = lines.shape()[1].value();
    // Both steps then have lines of about the same length.
    const auto balanced = static_cast<std::uint64_t>(std::sqrt(1.0 * length * count));
    const std::int64_t piece = std::max<std::int64_t>(usual_piece, std::bit_floor(balanced));
    const std::int64_t pieces = length / piece, rest = length % piece;
    Result& whole = in_pieces(rewriter, rewriter.add(Slice{1, 0, length - rest}, {&lines}), 1, piece);
    Result& starts = rewriter.reshape(rewriter.add(Range{0, pieces, piece}, {}), {pieces, 1, 1});
    Result& best =
        rewriter.apply(Function::add, {&rewriter.add(TopIndices{2, count, largest}, {&whole}), &starts});
    Result& places = rewriter.reshape(best, {outer, pieces * count, inner});
    if (rest == 0) return places;
    Result& tail = rewriter.reshape(rewriter.add(Range{length - rest, rest}, {}), {rest, 1});
    return rewriter.add(Concat{1}, {&places, &rewriter.add(Broadcast{{outer, rest, inner}}, {&tail})});
}

}  // namespace

void spread_ranking(Graph& graph, Node& node) {
    constexpr std::int64_t fewest_per_winner = 64;
    const auto [axis, count, largest] = *node.as<TopIndices>();
    Result& input = *node.inputs[0];
    const Shape& shape = input.shape();
    const Shape lines_shape{element_count({shape.begin(), shape.begin() + axis}), shape[axis],
                            element_count({shape.begin() + axis + 1, shape.end()})};
    // Flags have a kernel that shares a line among groups.
    if (input.layout.element == ElementType::boolean || !has_very_long_lines(shape, axis) ||
        !count.is_constant() || count == 0 || !lines_shape[2].is_constant() ||
        shape[axis].value() < fewest_per_winner * count.value())
        return;

    Rewriter rewriter(graph, node);
    Result& lines = rewriter.reshape(input, lines_shape);
    Result& places = finalists_of(rewriter, lines, count.value(), largest);
    Result& best = rewriter.add(TopIndices{1, count, largest}, {&pick_from_lines(rewriter, lines, places)});
    rewriter.finish(rewriter.reshape(pick_from_lines(rewriter, places, best), node.output().shape()));
}

}  // namespace clarion
