// Models pad an image by hand where their framework's convolution pads both ends alike. That costs a copy.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The faster kernels need a window's pads as constants.
bool suits_a_window(const Shape& pads) { return is_constant(pads) && pads[0] == 0 && pads[1] == 0; }

void fold_into(Graph& graph, Node& convolution) {
    const Node& source = *convolution.inputs[0]->producer;
    const Pad* const pad = source.as<Pad>();
    if (!pad || pad->value != 0 || !suits_a_window(pad->pads_begin) || !suits_a_window(pad->pads_end)) return;
    Window& window = std::get<Convolution>(convolution.operation.primitive).window;
    for (std::size_t axis = 0; axis < window.strides.size(); ++axis) {
        window.pads_begin[axis] = window.pads_begin[axis] + pad->pads_begin[axis + 2];
        window.pads_end[axis] = window.pads_end[axis] + pad->pads_end[axis + 2];
    }
    convolution.absorb_name(source);
    graph.set_input(convolution, 0, *source.inputs[0]);
}

}  // namespace

void fold_padding(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (node.is<Convolution>() && !node.is_constant) fold_into(compilation.graph, node);
    });
}

}  // namespace clarion
