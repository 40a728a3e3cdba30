#include "compiler/dependencies.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The symbols that a primitive gives values to, unless something else has.
std::vector<std::string> offered_symbols(const Primitive& primitive) {
    const auto standing_alone = [](const Shape& shape) {
        std::vector<std::string> names;
        for (const Dimension& size : shape)
            if (const auto name = size.symbol_name()) names.push_back(*name);
        return names;
    };
    if (const auto* read = std::get_if<ReadSizes>(&primitive)) return read->symbols;
    if (const auto* input = std::get_if<Input>(&primitive)) return standing_alone(input->shape);
    if (const auto* condition = std::get_if<Condition>(&primitive)) return standing_alone(condition->shape);
    if (const auto* variable = std::get_if<LoopVariable>(&primitive)) return standing_alone(variable->shape);
    return {};
}

/// Everything that is reached from `wanted` by way of `needs_of`, which gives earlier nodes only.
Nodes closure(Nodes open, const Nodes& done, const auto& needs_of) {
    Nodes reached;
    while (!open.empty()) {
        const std::size_t node = open.extract(std::prev(open.end())).value();
        if (done.contains(node)) continue;
        reached.insert(node);
        open.merge(needs_of(node));
    }
    return reached;
}

}  // namespace

std::set<std::string> symbols_of(const Primitive& primitive) {
    std::set<std::string> symbols;
    const auto field = Overloaded{
        [&](std::string_view, const Dimension& size) { symbols.merge(size.symbols()); },
        [&](std::string_view, const Shape& sizes) {
            for (const Dimension& size : sizes) symbols.merge(size.symbols());
        },
        [&](std::string_view, const std::vector<TensorType>& types) {
            for (const TensorType& type : types)
                for (const Dimension& size : type.shape) symbols.merge(size.symbols());
        },
        [](std::string_view, const auto&) {},
    };
    std::visit([&]<typename Kind>(const Kind& self) { Kind::fields(self, field); }, primitive);
    return symbols;
}

bool is_control(const Primitive& primitive) {
    return std::holds_alternative<ReadSizes>(primitive) || std::holds_alternative<Condition>(primitive) ||
           std::holds_alternative<Loop>(primitive) || std::holds_alternative<LoopVariable>(primitive);
}

Dependencies::Dependencies(const Topology& topology) : nodes_(topology.impl().nodes) {
    std::set<std::string> taken;
    for (const auto& node : nodes_)
        if (std::holds_alternative<Input>(node.primitive))
            for (const std::string& symbol : offered_symbols(node.primitive)) taken.insert(symbol);

    std::map<std::string, std::size_t> sources;
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
        const auto& [name, primitive, inputs, outputs] = nodes_[index];
        Nodes& symbol_sources = symbol_sources_.emplace_back();
        for (const std::string& symbol : symbols_of(primitive))
            if (const auto source = sources.find(symbol); source != sources.end())
                symbol_sources.insert(source->second);
        needs_.push_back(symbol_sources);
        for (const Value input : inputs) needs_.back().insert(input.node);
        is_free_.push_back(!is_control(primitive) && !std::holds_alternative<Input>(primitive) &&
                           std::ranges::all_of(inputs, [&](Value input) { return is_free(input.node); }));

        introduced_.emplace_back();
        for (const std::string& symbol : offered_symbols(primitive)) {
            if (taken.insert(symbol).second) {
                introduced_.back().insert(symbol);
                sources[symbol] = index;
            } else if (std::holds_alternative<ReadSizes>(primitive)) {
                throw Error(ErrorCode::invalid_argument,
                            fmt::format("the symbol '{}' has a value already", symbol), name);
            }
        }
        // After a loop, its variables' symbols stand for their last sizes.
        if (std::holds_alternative<Loop>(primitive))
            for (std::size_t variable = 0; variable < inputs.size(); variable += 2)
                for (const std::string& symbol : introduced_[inputs[variable].node]) sources[symbol] = index;
    }
}

Nodes Dependencies::possible(const Nodes& wanted, const Nodes& done) const {
    return closure(wanted, done, [&](std::size_t node) { return needs_[node]; });
}

Nodes Dependencies::certain(const Nodes& wanted, const Nodes& done) const {
    return closure(wanted, done, [&](std::size_t index) {
        const auto& node = nodes_[index];
        if (std::holds_alternative<LoopVariable>(node.primitive))
            throw Error(ErrorCode::invalid_argument, "the variable is used outside of its loop", node.name);
        if (std::holds_alternative<Loop>(node.primitive)) return needs_ahead_of_loop(index, done);
        if (!std::holds_alternative<Condition>(node.primitive)) return needs_[index];
        Nodes needs = symbol_sources_[index];
        needs.insert(node.inputs[0].node);
        return needs;
    });
}

Nodes Dependencies::needs_ahead_of_loop(std::size_t loop, Nodes done) const {
    const std::vector<Value>& inputs = nodes_[loop].inputs;
    Nodes varying;
    Nodes wanted;
    for (std::size_t pair = 0; pair < inputs.size(); pair += 2) {
        const std::size_t variable = inputs[pair].node;
        if (!std::holds_alternative<LoopVariable>(nodes_[variable].primitive) ||
            !done.insert(variable).second)
            throw Error(ErrorCode::invalid_argument,
                        fmt::format("input {} is no loop variable of its own", pair), nodes_[loop].name);
        varying.insert(variable);
        wanted.insert(needs_[variable].begin(), needs_[variable].end());
        wanted.insert(inputs[pair + 1].node);
    }
    for (const std::size_t node : possible(wanted, done))
        if (std::ranges::any_of(needs_[node], [&](std::size_t need) { return varying.contains(need); }))
            varying.insert(node);
    Nodes needs = certain(wanted, done);
    std::erase_if(needs, [&](std::size_t node) { return varying.contains(node); });
    return needs;
}

}  // namespace clarion
