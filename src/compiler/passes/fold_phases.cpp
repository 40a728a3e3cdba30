// A transposed convolution of stride 2 comes as a 2 x 2 convolution with four times the filters. Its results
// are spread over squares of pixels, which takes a copy, and its border is cropped. A convolution that has
// phases computes only what remains, and stores it in its place.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

bool crops_border(const Node& node, std::int64_t axis) {
    const Slice* const slice = node.as<Slice>();
    return slice && node.output().rank() == 4 && slice->axis == axis && slice->start == 1 &&
           slice->step == 1 && slice->count == node.inputs[0]->shape()[axis] - 2;
}

/// The node whose channels [row of the square][column][channel] make this image.
Node* behind_squares(const Result& image) {
    const Node* const merger = sole_producer<Reshape>(image);
    const Node* const permute = merger ? sole_producer<Permute>(*merger->inputs[0]) : nullptr;
    const Node* const splitter = permute ? sole_producer<Reshape>(*permute->inputs[0]) : nullptr;
    if (!splitter || splitter->inputs[0]->rank() != 4 || !splitter->inputs[0]->sole_user()) return nullptr;
    const Shape& packed = splitter->inputs[0]->shape();
    const Dimension& channels = image.shape()[1];
    const bool spreads =
        splitter->output().shape() == Shape{packed[0], 1, 2, 2, channels, packed[2], packed[3]} &&
        permute->as<Permute>()->order == Integers{0, 1, 4, 5, 2, 6, 3} &&
        image.shape() == Shape{packed[0], channels, 2 * packed[2], 2 * packed[3]};
    return spreads ? splitter->inputs[0]->producer : nullptr;
}

/// With fewer filters for each phase, a halo serves all of them better.
bool gains_from_phases(const Node& node) {
    constexpr std::int64_t many_filters = 64;
    const Convolution* const convolution = node.as<Convolution>();
    if (!convolution || convolution->groups != 1 || node.is_constant ||
        !is_float(node.inputs[0]->layout.element))
        return false;
    const Shape& filters = node.inputs[1]->shape();
    const Window& window = convolution->window;
    return is_constant(filters) && filters[0].value() >= 4 * many_filters &&
           is_multiple(filters[0], 4 * 16) && filters[2] == 2 && filters[3] == 2 &&
           window.strides == Integers{1, 1} && window.dilations == Integers{1, 1} &&
           window.pads_begin == Shape{1, 1} && window.pads_end == Shape{1, 1};
}

}  // namespace

void fold_phases(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (!crops_border(node, 3) || !node.inputs[0]->sole_user()) return;
        const Node& rows = *node.inputs[0]->producer;
        const Node* const packed = crops_border(rows, 2) ? behind_squares(*rows.inputs[0]) : nullptr;
        if (!packed || !gains_from_phases(*packed)) return;

        // The crop makes the last pixel of each square the first of another.
        Rewriter rewriter(graph, node);
        const Shape filters = packed->inputs[1]->shape();
        Result& by_phase =
            rewriter.reshape(*packed->inputs[1], {4, node.output().shape()[1], filters[1], 2, 2});
        Result& weights = rewriter.reshape(rewriter.add(Slice{0, 3, 4, -1}, {&by_phase}), filters);
        Node& phased = graph.add(&node, node.name, packed->operation, {packed->inputs[0], &weights},
                                 {node.output().type()});
        phased.operation.has_phases = true;
        phased.absorb_name(*packed);
        rewriter.finish(phased.output());
    });
}

}  // namespace clarion
