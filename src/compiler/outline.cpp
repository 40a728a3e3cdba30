#include "compiler/outline.hpp"

#include "compiler/compiled_program.hpp"
#include "compiler/dependencies.hpp"

#include <algorithm>

namespace clarion {

Graph Outline::pin(Bindings bindings) const {
    // Any value will do for the sizes that only unused inputs have.
    for (const Result* input : graph.inputs)
        for (const Dimension& size : input->shape())
            for (const std::string& symbol : size.symbols()) bindings.emplace(symbol, 1);
    return graph.substitute(bindings);
}

std::shared_ptr<const Outline> outline_of(const Graph& graph) {
    std::set<std::string> symbols;
    for (const Node& node : graph.nodes) {
        if (node.is<Input>() && node.output().users.empty() && node.output().output_uses == 0) continue;
        symbols.merge(symbols_of(node.operation.primitive));
        for (const Result& result : node.outputs)
            for (const Dimension& size : result.shape()) symbols.merge(size.symbols());
    }
    if (symbols.empty()) return {};
    const auto outline = std::make_shared<Outline>(Outline{graph.substitute({}), std::move(symbols)});
    for (Node& node : outline->graph.nodes)
        if (node.is<Constant>()) node.operation.primitive = Constant{};
    return outline;
}

Bindings usual_sizes(const Graph& graph) {
    constexpr std::int64_t images = 4, side = 512;
    const auto is_symbol = [](const Dimension& size) { return size.symbol_name().has_value(); };
    Bindings sizes;
    for (const Result* input : graph.inputs) {
        const Shape& shape = input->shape();
        if (shape.size() != 4 || std::count_if(shape.begin() + 1, shape.end(), is_symbol) != 2) continue;
        for (const Dimension& size : shape)
            if (is_symbol(size)) sizes.emplace(*size.symbol_name(), &size == shape.data() ? images : side);
    }
    return sizes;
}

std::optional<Bindings> single_item_of(const CompiledProgram& program) {
    if (!program.outline) return {};
    Bindings bindings;
    for (const auto& [name, type] : program.inputs) {
        const Shape& shape = type.shape;
        if (is_constant(shape)) continue;
        if (!shape[0].symbol_name() || !is_constant({shape.begin() + 1, shape.end()})) return {};
        bindings[*shape[0].symbol_name()] = 1;
    }
    return program.serves(bindings) ? std::optional(bindings) : std::nullopt;
}

}  // namespace clarion
