#include "compiler/passes/join_layers.hpp"

#include "core/interrupt.hpp"
#include "core/utility.hpp"

#include <cmath>
#include <ranges>

namespace clarion {
namespace {

using Layers = std::vector<Node*>;

bool is_layer(const Node& node) { return !node.is_constant && node.layers.empty(); }

/// True for pooling, and for convolutions that may be depthwise.
bool keeps_channels_apart(const Node& layer) {
    return layer.is<Pooling>() || (layer.is<Convolution>() && layer.as<Convolution>()->groups > 1);
}

bool may_follow(const Node& first, const Node& second) {
    if (first.is<Convolution>()) return second.is<Convolution, Pooling>();
    return first.is<MatMul>() && second.is<Normalize, RmsNormalize>();
}

/// True if a layer's result is the first input of one that may follow it, and none of its others.
bool feeds(const Node& first, const Node* second) {
    return second && may_follow(first, *second) && is_layer(first) && is_layer(*second) &&
           second->inputs[0] == &first.output() && std::ranges::count(second->inputs, &first.output()) == 1;
}

/// The longest come first.
std::vector<Layers> layers_around(Node& node) {
    Node* const before = node.inputs[0]->producer;
    Node* const after = node.output().sole_user();
    const bool takes_before = feeds(*before, &node) && before->output().sole_user();
    std::vector<Layers> choices;
    if (takes_before && feeds(node, after)) choices.push_back({before, &node, after});
    if (takes_before) choices.push_back({before, &node});
    if (feeds(node, after)) choices.push_back({&node, after});
    return choices;
}

class LayerJoiner {
public:
    LayerJoiner(Graph& graph, KernelChooser& chooser) : graph_(graph), chooser_(chooser) {}

    void join_around_windows() {
        Layers windows;
        for (Node& node : graph_.nodes)
            if (is_layer(node) && keeps_channels_apart(node)) windows.push_back(&node);
        for (Node* node : windows) {
            const std::vector<Layers> choices = layers_around(*node);
            const auto gains = map(choices, [&](const Layers& layers) { return gain_of(layers); });
            const auto best = std::ranges::max_element(gains);
            if (best != gains.end() && *best > 0) join(choices[best - gains.begin()]);
        }
    }

    /// The first of a pair may have other readers, if they come after the second.
    void join_pairs() {
        // By number, which unlike an address is never used again.
        std::set<std::size_t> read;
        graph_.for_each([&](Node& node) {
            const Node* taker = &node;
            const bool may_end = node.is<Convolution, Normalize, RmsNormalize>();
            if (Node* const first = may_end ? node.inputs[0]->producer : nullptr;
                first && feeds(*first, &node) && !read.contains(first->id) && gain_of({first, &node}) > 0)
                taker = &join({first, &node});
            for (const Result* input : taker->inputs) read.insert(input->producer->id);
        });
    }

private:
    Problem problem_of(const Layers& layers) const {
        Problem whole = chooser_.problem_of(*layers.front());
        whole.layers = map(layers, [&](const Node* layer) { return chooser_.problem_of(*layer); });
        for (const Problem& layer : std::span(whole.layers).subspan(1)) {
            whole.inputs.insert(whole.inputs.end(), layer.inputs.begin() + 1, layer.inputs.end());
            whole.packable.insert(whole.packable.end(), layer.packable.begin() + 1, layer.packable.end());
        }
        if (!layers.front()->output().sole_user()) whole.further_outputs = {whole.output};
        whole.output = whole.layers.back().output;
        return whole;
    }

    /// The time that joining spares. A kernel that the caller forces outweighs any.
    double gain_of(const Layers& layers) {
        check_interrupt();
        const Problem whole = problem_of(layers);
        const double together = chooser_.seconds_in_run(whole);
        if (std::isinf(together)) return 0;
        if (chooser_.is_forced(whole)) return INFINITY;
        double apart = 0;
        for (const Problem& layer : whole.layers) {
            if (chooser_.is_forced(layer)) return 0;
            apart += chooser_.seconds_in_run(layer);
        }
        return apart - together;
    }

    /// The new node stands where the last did, since all inputs exist there.
    Node& join(const Layers& layers) {
        const Problem whole = problem_of(layers);
        std::vector<Result*> inputs{layers.front()->inputs[0]};
        for (const Node* layer : layers)
            inputs.insert(inputs.end(), layer->inputs.begin() + 1, layer->inputs.end());
        Layers stored{layers.back()};
        if (!whole.further_outputs.empty()) stored.push_back(layers.front());

        Node& node = graph_.add(layers.back(), layers.back()->name, whole.operation, inputs,
                                map(stored, [](const Node* layer) { return layer->output().type(); }));
        node.layers = whole.layers;
        for (const Node* layer : std::views::reverse(layers)) node.absorb_name(*layer);
        for (std::size_t index = 0; index < stored.size(); ++index) {
            node.outputs[index].layout = stored[index]->output().layout;
            node.outputs[index].storage = stored[index]->output().storage;
            graph_.replace(*stored[index], node.outputs[index]);
        }
        return node;
    }

    Graph& graph_;
    KernelChooser& chooser_;
};

}  // namespace

void join_layers(Graph& graph, KernelChooser& chooser) {
    LayerJoiner joiner(graph, chooser);
    joiner.join_around_windows();
    joiner.join_pairs();
}

}  // namespace clarion
