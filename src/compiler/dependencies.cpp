#include "compiler/dependencies.hpp"

#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/output_rank.hpp"
#include "core/utility.hpp"

#include <ranges>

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

bool has_controls(const Topology& topology) {
    return std::ranges::any_of(topology.impl().nodes, is_control, &Topology::Impl::Node::primitive);
}

Nodes roots_of(const Topology& topology, const CompileOptions& options) {
    Nodes roots;
    for (const auto& [name, value] : wanted_outputs(topology, options.outputs)) {
        roots.insert(value.node);
        if (const std::optional<Value> rank = topology.find(name_of_rank(name))) roots.insert(rank->node);
    }
    return roots;
}

Dependencies::Dependencies(const Topology& topology, const Nodes& roots) : nodes_(topology.impl().nodes) {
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
    needed_ = possible(roots);
    find_premises(roots);
}

Nodes Dependencies::possible(const Nodes& wanted, const Nodes& done) const {
    return closure(wanted, done, [&](std::size_t node) { return needs_[node]; });
}

Nodes Dependencies::certain(const Nodes& wanted, const Nodes& done, const Premises& premises) const {
    Nodes nodes = possible(wanted, done);
    std::erase_if(nodes, [&](std::size_t node) {
        return std::holds_alternative<LoopVariable>(nodes_[node].primitive) ||
               !std::ranges::includes(premises, *premises_[node]);
    });
    return nodes;
}

Nodes Dependencies::following(const Nodes& sources, const Nodes& nodes) const {
    Nodes followers;
    const auto is_reached = [&](std::size_t need) {
        return sources.contains(need) || followers.contains(need);
    };
    for (const std::size_t node : nodes)
        if (std::ranges::any_of(needs_[node], is_reached)) followers.insert(node);
    return followers;
}

Nodes Dependencies::makings_of(std::size_t node) const {
    return closure({node}, {}, [&](std::size_t index) {
        Nodes inputs;
        for (const Value input : nodes_[index].inputs) inputs.insert(input.node);
        return inputs;
    });
}

void Dependencies::find_premises(const Nodes& roots) {
    premises_.resize(nodes_.size());
    const auto use = [&](std::size_t node, const Premises& premises) {
        if (!premises_[node]) premises_[node] = premises;
        std::erase_if(*premises_[node], [&](const Premise& premise) { return !premises.contains(premise); });
    };
    for (const std::size_t root : roots) use(root, {});
    for (const std::size_t index : std::views::reverse(needed_)) {
        const auto& [name, primitive, inputs, outputs] = nodes_[index];
        for (const std::size_t source : symbol_sources_[index]) use(source, *premises_[index]);
        const bool is_condition = std::holds_alternative<Condition>(primitive);
        const bool is_loop = std::holds_alternative<Loop>(primitive);
        for (std::size_t input = 0; input < inputs.size(); ++input) {
            Premises premises = *premises_[index];
            if ((is_condition && input > 0) || (is_loop && input % 2 == 1))
                premises.insert({inputs[0].node, inputs[0].output, input % 2 == 1});
            use(inputs[input].node, premises);
        }
    }
}

}  // namespace clarion
