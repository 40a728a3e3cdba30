// Where each result lies: first the order of its axes, then its storage.

#include "compiler/passes/passes.hpp"
#include "core/custom_kernel.hpp"
#include "core/utility.hpp"
#include "kernel_selector/addressing.hpp"

#include <ranges>

namespace clarion {
namespace {

/// The layout of a view node's output over its input's memory. Only a reshape can fail.
std::optional<Layout> view_of(const Node& node, const Layout& input) {
    if (const auto* permute = node.as<Permute>()) return input.permuted(permute->order);
    if (const auto* slice = node.as<Slice>()) return input.sliced(*slice);
    if (node.is<Broadcast>()) return input.broadcast(node.output().shape());
    return input.reshaped(node.output().shape());
}

bool is_image_of(const Result& result, const Node& user) {
    if (user.is<GridSample, RoiAlign, RoiPool>()) return user.inputs[0] == &result;
    if (!user.is<Convolution>()) return false;
    const auto sources = std::span(user.inputs).first(user.operation.arity - 1);
    return contains(sources, &result);
}

bool is_image(const Result& result) {
    return std::ranges::any_of(result.users, [&](const Node* user) { return is_image_of(result, *user); });
}

std::optional<Integers> wanted_order(const Result& result);

/// The order in which a permute's result can be reshaped in place, at best into an image with channels last.
std::optional<Integers> order_behind_permute(const Result& permuted) {
    const Node* const user = permuted.sole_user();
    if (user && user->is<Permute>()) return wanted_order(permuted);
    if (!user || !user->is<Reshape>()) return {};
    const Result& reshaped = user->output();
    const auto image =
        is_image(reshaped)
            ? Layout::dense(reshaped.type(), channels_last(reshaped.rank())).reshaped(permuted.shape())
            : std::nullopt;
    return image ? image->order() : axis_range(0, permuted.rank());
}

/// The order in which the result's readers want it, if they care.
std::optional<Integers> wanted_order(const Result& result) {
    if (is_image(result)) return channels_last(result.rank());
    const Node* const permute = result.sole_user();
    if (!permute || !permute->is<Permute>()) return {};
    const std::optional<Integers> later = order_behind_permute(permute->output());
    if (!later) return {};
    return pick(permute->as<Permute>()->order, *later);
}

/// The same, or else what is wanted a few nodes on, behind those that take on their input's order.
std::optional<Integers> order_wanted_later(const Result& result, int steps = 5) {
    if (auto wanted = wanted_order(result); wanted || steps == 0) return wanted;
    for (const Node* user : result.users)
        if (user->is<Pointwise, Slice, Pad, Resample, Pooling, Concat>() &&
            user->output().rank() == result.rank())
            if (auto wanted = order_wanted_later(user->output(), steps - 1)) return wanted;
    return {};
}

/// What is wanted of the result, or behind a reshape of it, such as one that merges groups of heads again.
std::optional<Integers> order_wanted_behind_reshape(const Result& result) {
    const Node* const user = result.sole_user();
    const auto later = user && user->is<Reshape>() ? wanted_order(user->output()) : std::nullopt;
    const auto layout =
        later ? Layout::dense(user->output().type(), *later).reshaped(result.shape()) : std::nullopt;
    return layout ? layout->order() : wanted_order(result);
}

/// The order of an operand of a product, which has its depth innermost.
std::optional<Integers> order_as_factor(const Result& result) {
    const Node* const user = result.sole_user();
    Integers order = axis_range(0, result.rank());
    if (user && user->is<Reshape, Broadcast>() &&
        order_as_factor(user->output()) == axis_range(0, user->output().rank()))
        return order;
    if (!user || !user->is<MatMul, WideMatMul, Attention>()) return {};
    if (!user->is<Attention>() && user->inputs[1] == &result)
        std::iter_swap(order.end() - 1, order.end() - 2);
    return order;
}

/// The axes that a reduction leaves, in the order that they have in its input.
Integers order_of_kept_axes(const Node& node) {
    const Integers kept = other_axes(node.as<Reduce>()->axes, node.inputs[0]->rank());
    return map(in_memory_order(node.inputs[0]->layout, kept), [&](std::int64_t axis) -> std::int64_t {
        return std::ranges::find(kept, axis) - kept.begin();
    });
}

/// The order of a gather's table, with the indices' axes in the place of the one that they pick along.
Integers order_of_picked_axes(const Node& node) {
    const std::int64_t picked = node.as<Gather>()->axis, count = node.inputs[1]->rank();
    Integers order;
    for (const std::int64_t axis : node.inputs[0]->layout.order())
        if (axis == picked)
            std::ranges::copy(axis_range(axis, axis + count), std::back_inserter(order));
        else
            order.push_back(axis < picked ? axis : axis + count - 1);
    return order;
}

bool normalizes_across_memory(const Node& node) {
    const std::int64_t last = node.output().rank() - 1;
    return node.is<Normalize>() && node.as<Normalize>()->axes == Integers{last} &&
           node.inputs[0]->layout.order().back() != last;
}

Integers choose_order(const Node& node) {
    const Result& result = node.output();
    const std::optional<Integers> wanted =
        node.is<Attention>() ? order_wanted_behind_reshape(result) : wanted_order(result);
    if (node.is<Convolution>()) return channels_last(result.rank());
    // These make rows, and store them well only as rows.
    if (node.is<MatMul, Attention>())
        return wanted && wanted->back() == result.rank() - 1 ? *wanted : axis_range(0, result.rank());
    // These work out each place once for the channels that lie side by side.
    if (node.is<GridSample, RoiAlign, RoiPool>() && is_multiple(result.shape()[1], 8))
        return channels_last(result.rank());
    // Picking along one axis, as a reflecting pad or an unfolding does, leaves the image an image.
    if (node.is<Gather>() && node.inputs[1]->rank() == 1)
        return wanted.value_or(node.inputs[0]->layout.order());
    if (node.is<Gather>() && node.inputs[1]->rank() > 1 && !node.inputs[0]->is_constant())
        return order_of_picked_axes(node);
    if (!node.is<Pointwise, Pooling, Reduce, Softmax, Normalize, Concat, Pad, Resample>())
        return axis_range(0, result.rank());
    // Means and variances each lie as a row of channels.
    if (node.operation.moment_pieces > 0) {
        Integers order = other_axes(node.as<Reduce>()->axes, result.rank());
        order.insert(order.begin(), node.as<Reduce>()->axes.begin(), node.as<Reduce>()->axes.end());
        return order;
    }
    if (wanted && !node.is<Softmax, Normalize>()) return *wanted;
    if (const auto as_factor = node.is<Pad>() ? order_as_factor(result) : std::nullopt) return *as_factor;
    if (const auto as_factor = normalizes_across_memory(node) ? order_as_factor(result) : std::nullopt;
        as_factor && as_factor->back() == result.rank() - 1)
        return *as_factor;
    if (node.is<Reduce>() && !node.as<Reduce>()->keep_axes) return order_of_kept_axes(node);

    const Result* model = nullptr;
    const auto size = [](const Result* each) { return typical(element_count(each->shape())); };
    for (const Result* input : node.inputs)
        if (input->rank() == result.rank() && !input->producer->is<Broadcast>() &&
            (!model || size(input) > size(model)))
            model = input;
    // What is much larger than its inputs does better to spare its reshape a copy.
    const Node* const user = result.sole_user();
    const bool expands_for_reshape = model && node.is<Pointwise>() && user && user->is<Reshape>() &&
                                     size(&result) > size(model) &&
                                     !view_of(*user, Layout::dense(result.type(), model->layout.order()));
    return model && !expands_for_reshape ? model->layout.order() : axis_range(0, result.rank());
}

/// A reshape that cannot be a view has its input copied, and then may have any order.
Layout layout_of_view(const Node& node) {
    if (const auto view = view_of(node, node.inputs[0]->layout)) return *view;
    const Result& result = node.output();
    const auto wanted = order_wanted_later(result);
    const Layout layout = wanted ? Layout::dense(result.type(), *wanted) : result.layout;
    return layout.reshaped(node.inputs[0]->shape()) ? layout : result.layout;
}

class MemoryLayout {
public:
    MemoryLayout(Graph& graph, bool shares) : graph_(graph), shares_(shares) {}

    void run() {
        for (Node& node : graph_.nodes)
            if (!node.required_order.empty())
                node.output().layout = Layout::dense(node.output().type(), node.required_order);
        for (std::size_t output = 0; output < graph_.outputs.size(); ++output) place_output(output);
        // Backward, so that a concat inside another has its own place before its inputs get theirs.
        std::vector<Node*> concats;
        for (Node& node : graph_.nodes)
            if (node.is<Concat>()) concats.push_back(&node);
        for (Node* concat : std::views::reverse(concats)) place_parts(*concat);
        graph_.for_each([&](Node& node) { finish(node); });
    }

private:
    /// Has the kernel behind `result` write straight into some storage, if it can.
    bool place(Result& result, std::size_t storage, const Layout& layout, bool is_constant) {
        Node& node = *result.producer;
        if (result.storage || result.layout.element != layout.element || node.is_constant != is_constant)
            return false;
        if (node.is<Input, Constant, Slice, Broadcast>() || !node.required_order.empty()) return false;
        if ((node.outputs.size() > 1 || node.is<CustomKernel>()) && layout != result.layout) return false;
        if (node.is_view()) {
            Result& input = *node.inputs[0];
            const auto inner = node.is<Permute>()
                                   ? layout.permuted(inverse_permutation(node.as<Permute>()->order))
                                   : layout.reshaped(input.shape());
            if (!shares_ || !inner) return false;
            if (!input.sole_user() || !place(input, storage, *inner, is_constant)) {
                // The copy that a reshape needs anyway can go there.
                if (view_of(node, input.layout)) return false;
                graph_.set_input(node, 0, copy_into(&node, input, storage, *inner, is_constant));
            }
        }
        result.storage = storage;
        result.layout = layout;
        return true;
    }

    Result& copy_into(const Node* next, Result& source, std::size_t storage, const Layout& layout,
                      bool is_constant) {
        Node& copy = graph_.add_copy(next, source, layout.element);
        copy.is_constant = is_constant;
        copy.output().storage = storage;
        copy.output().layout = layout;
        return copy.output();
    }

    void place_output(std::size_t index) {
        Result& result = *graph_.outputs[index].result;
        const Layout layout = Layout::row_major({graph_.outputs[index].port.type.element, result.shape()});
        const std::size_t storage = graph_.storage.size();
        graph_.storage.push_back(layout.bytes());
        if (!place(result, storage, layout, false))
            graph_.set_output(index, copy_into(nullptr, result, storage, layout, false));
    }

    /// A concat has no kernel: each part is written, or else copied, into its slice.
    void place_parts(Node& concat) {
        Result& whole = concat.output();
        if (!whole.storage) graph_.allocate(whole, whole.layout);
        Slice slice{.axis = concat.as<Concat>()->axis};
        for (std::size_t index = 0; index < concat.inputs.size(); ++index) {
            Result& part = *concat.inputs[index];
            slice.count = part.shape()[slice.axis];
            Layout layout = whole.layout.sliced(slice);
            layout.shape = part.shape();
            if (!shares_ || !place(part, *whole.storage, layout, concat.is_constant))
                graph_.set_input(concat, index,
                                 copy_into(&concat, part, *whole.storage, layout, concat.is_constant));
            slice.start = slice.start + slice.count;
        }
    }

    void finish(Node& node) {
        if (node.is_view() && !node.output().storage) return make_view(node);
        for (Result& result : node.outputs)
            if (!result.storage) graph_.allocate(result, result.layout);
    }

    /// The layout of a reshape's input under which its result has the order that was chosen for it.
    static std::optional<Layout> layout_before(const Node& view) {
        if (!view.is<Reshape>()) return {};
        const Layout& chosen = view.output().layout;
        const auto before = Layout::dense(chosen.type(), chosen.order()).reshaped(view.inputs[0]->shape());
        if (!before) return {};
        const Layout dense = Layout::dense(before->type(), before->order());
        return view_of(view, dense) ? std::optional(dense) : std::nullopt;
    }

    void make_view(Node& node) {
        Result* input = node.inputs[0];
        if (!shares_ || !view_of(node, input->layout)) {
            Result& copy = graph_.add_copy(&node, *input, input->layout.element).output();
            graph_.allocate(copy, layout_before(node).value_or(copy.layout));
            graph_.set_input(node, 0, copy);
            input = &copy;
        }
        node.output().layout = view_of(node, input->layout).value();
        node.output().storage = input->storage;
    }

    Graph& graph_;
    bool shares_;
};

}  // namespace

void choose_layouts(Compilation& compilation) {
    for (Node& node : compilation.graph.nodes) {
        Layout& layout = node.output().layout;
        if (const auto* custom = node.as<CustomKernel>())
            for (std::size_t index = 0; index < node.outputs.size(); ++index)
                node.outputs[index].layout = output_layout(*custom, index);
        else if (node.is_view())
            layout = layout_of_view(node);
        else if (!node.required_order.empty())
            layout = Layout::dense(layout.type(), node.required_order);
        else if (!node.is<Input, Constant>() && layout.shape.size() > 1)
            layout = Layout::dense(layout.type(), choose_order(node));
    }
}

void lay_out_memory(Compilation& compilation) {
    MemoryLayout(compilation.graph, compilation.is_on("views")).run();
}

}  // namespace clarion
