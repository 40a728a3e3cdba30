#include "compiler/passes/map_masks.hpp"

#include "core/interrupt.hpp"
#include "core/utility.hpp"
#include "kernel_selector/kernel_builder.hpp"

namespace clarion {
namespace {

constexpr std::size_t mask_input = 3;
/// Keys are skipped in steps of 64.
constexpr double fewest_keys = 256;
/// Of the attentions' time. A causal mask spares more than half of it.
constexpr double largest_share = 0.1;

bool may_skip(const Node& node) {
    if (!node.is<Attention>() || node.is_constant || node.operation.arity <= mask_input) return false;
    // Attention may read another mask from a copy, and then the device need not hold the original.
    const Layout& mask = node.inputs[mask_input]->layout;
    return is_half(node.operation.precision) && !mask.shape.empty() && mask.strides.back() == 1;
}

/// Without the repetitions of its rows.
Result& distinct_rows(Result& mask) {
    Result& source = mask.producer->is<Broadcast>() ? *mask.producer->inputs[0] : mask;
    const bool has_keys = source.rank() > 0 && source.shape().back() == mask.shape().back();
    return &source != &mask && has_keys ? distinct_rows(source) : mask;
}

Problem mapping_of(const Layout& mask, const DeviceProfile& device) {
    const Operation operation{.primitive = Reduce{Reduction::max, {std::ssize(mask.shape) - 1}},
                              .arity = 1,
                              .epilogue = {{.kind = Term::Kind::produced, .element = ElementType::u32}},
                              .maps_mask = true};
    Shape maps = mask.shape;
    maps.back() = 2;
    return {.operation = operation,
            .inputs = {mask},
            .packable = {false},
            .output = Layout::row_major({ElementType::u32, maps}),
            .device = device};
}

void add_input(Graph& graph, Node& attention, Result& map) {
    std::vector<Result*> inputs = attention.inputs;
    inputs.insert(inputs.begin() + attention.operation.arity++, &map);
    for (Term& term : attention.operation.epilogue) term.input += term.kind == Term::Kind::operand;
    graph.set_inputs(attention, inputs);
}

void map_if_cheap(Graph& graph, KernelChooser& chooser, Result& mask, const std::vector<Node*>& attentions) {
    check_interrupt();
    double seconds = 0;
    for (const Node* attention : attentions)
        seconds += chooser.seconds_in_run(chooser.problem_of(*attention));
    const Node& first = *attentions.front();
    const Problem mapping = mapping_of(mask.layout, chooser.problem_of(first).device);
    const bool is_cheap = typical(mask.shape().back()) >= fewest_keys &&
                          chooser.seconds_in_run(mapping) < largest_share * seconds;
    if (!is_cheap && !chooser.is_forced(mapping)) return;

    Node& map = graph.add(&first, first.name + "/map", mapping.operation, {&mask}, {mapping.output.type()});
    map.is_constant = false;
    graph.allocate(map.output(), mapping.output);
    for (Node* attention : attentions) add_input(graph, *attention, map.output());
}

}  // namespace

void map_masks(Graph& graph, KernelChooser& chooser) {
    std::vector<Result*> masks;
    std::map<const Result*, std::vector<Node*>> attentions;
    for (Node& node : graph.nodes) {
        if (!may_skip(node)) continue;
        Result& mask = distinct_rows(*node.inputs[mask_input]);
        if (!attentions.contains(&mask)) masks.push_back(&mask);
        attentions[&mask].push_back(&node);
    }
    for (Result* mask : masks) map_if_cheap(graph, chooser, *mask, attentions.at(mask));
}

}  // namespace clarion
