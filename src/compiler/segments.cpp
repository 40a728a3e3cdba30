#include "compiler/segments.hpp"

#include "compiler/dependencies.hpp"
#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// One script in the making: the whole program's, a branch's, or a loop's body.
struct Block {
    Script script;
    /// The nodes that have run when the script has got this far.
    Nodes done;
    /// A branch may not suit the pinned shapes, and is an error only if it is taken.
    bool is_pinned = true;
};

Nodes nodes_of(const NamedValues& values) {
    Nodes nodes;
    for (const auto& value : values) nodes.insert(value.second.node);
    return nodes;
}

class Cutter {
public:
    Cutter(const Topology& topology, const CompileOptions& options)
        : topology_(topology),
          nodes_(topology.impl().nodes),
          options_(options),
          dependencies_(topology),
          users_(nodes_.size()),
          result_{.inputs = topology.inputs(), .pinned = pin_symbols(topology.inputs(), options.shapes)} {}

    Segmentation run() {
        const NamedValues outputs = wanted_outputs(topology_, options_.outputs);
        needed_ = dependencies_.possible(nodes_of(outputs));
        for (const std::size_t node : needed_)
            for (const Value input : nodes_[node].inputs) users_[input.node].insert(node);
        for (const auto& output : outputs) users_[output.second.node].insert(nodes_.size());

        Block block;
        for (std::size_t node = 0; node < nodes_.size(); ++node)
            if (is<Input>(node)) block.done.insert(node);
        const Nodes inputs = block.done;
        run_controls(block, nodes_of(outputs));
        result_.last = make_segment(block, members_for(block, nodes_of(outputs)), outputs, inputs);
        result_.last.options.states = options_.states;
        result_.script = std::move(block.script);
        return std::move(result_);
    }

private:
    template <typename Kind>
    bool is(std::size_t node) const {
        return std::holds_alternative<Kind>(nodes_[node].primitive);
    }

    std::string name_of(Value value) const {
        if (is<Input>(value.node)) return nodes_[value.node].name;
        return fmt::format("{} (value {}.{})", nodes_[value.node].name, value.node, value.output);
    }

    /// Carries out the control nodes that `wanted` needs. Other nodes run as late as they can, which makes
    /// for few and long segments.
    void run_controls(Block& block, const Nodes& wanted) {
        const Nodes certain = dependencies_.certain(wanted, block.done);
        for (const std::size_t node : certain) {
            if (!is_control(nodes_[node].primitive) || block.done.contains(node)) continue;
            const Nodes group = is<Condition>(node) ? conditions_from(node) : Nodes{node};
            Nodes ahead = dependencies_.possible(group, block.done);
            std::erase_if(ahead, [&](std::size_t each) {
                return each >= node || !certain.contains(each) || dependencies_.is_free(each);
            });
            if (is<Loop>(node))
                for (std::size_t pair = 0; pair < nodes_[node].inputs.size(); pair += 2)
                    ahead.insert(nodes_[nodes_[node].inputs[pair].node].inputs[0].node);
            else
                ahead.insert(nodes_[node].inputs[0].node);
            compute(block, ahead);

            if (is<ReadSizes>(node)) read_sizes(block, node);
            if (is<Condition>(node)) branch(block, group);
            if (is<Loop>(node)) repeat(block, node);
            block.done.insert(group.begin(), group.end());
        }
    }

    /// Neighbouring conditions that test the same value share their branches.
    Nodes conditions_from(std::size_t first) const {
        Nodes group;
        for (std::size_t node = first; node < nodes_.size() && is<Condition>(node); ++node) {
            const std::vector<Value>& inputs = nodes_[node].inputs;
            if (inputs[0] != nodes_[first].inputs[0] || std::max(inputs[1].node, inputs[2].node) >= first)
                break;
            if (needed_.contains(node)) group.insert(node);
        }
        return group;
    }

    void assign(Block& block, const std::string& from, Value to) const {
        block.script.push_back(
            {nodes_[to.node].name, Command::Assign{from, name_of(to), topology_.type_of(to).shape,
                                                   dependencies_.introduced_by(to.node)}});
    }

    void read_sizes(Block& block, std::size_t index) const {
        const auto& node = nodes_[index];
        const std::string tensor = name_of(node.inputs[0]);
        block.script.push_back(
            {node.name, Command::Read{tensor, std::get<ReadSizes>(node.primitive).symbols}});
        block.script.push_back({node.name, Command::Assign{tensor, name_of({index}), node.outputs[0].shape}});
    }

    void branch(Block& block, const Nodes& group) {
        const auto script_for = [&](std::size_t input) {
            Block inner{.done = block.done, .is_pinned = false};
            Nodes wanted;
            for (const std::size_t node : group) wanted.insert(nodes_[node].inputs[input].node);
            run_controls(inner, wanted);
            compute(inner, wanted);
            for (const std::size_t node : group) assign(inner, name_of(nodes_[node].inputs[input]), {node});
            return std::move(inner.script);
        };
        const auto& first = nodes_[*group.begin()];
        block.script.push_back(
            {first.name, Command::Branch{name_of(first.inputs[0]), script_for(1), script_for(2)}});
    }

    void repeat(Block& block, std::size_t index) {
        const auto& loop = nodes_[index];
        Block body{.done = block.done, .is_pinned = block.is_pinned};
        std::vector<Value> variables;
        NamedValues next;
        for (std::size_t pair = 0; pair < loop.inputs.size(); pair += 2) {
            const Value variable = variables.emplace_back(loop.inputs[pair]);
            assign(block, name_of(nodes_[variable.node].inputs[0]), variable);
            body.done.insert(variable.node);
            next.emplace_back("next " + name_of(variable), loop.inputs[pair + 1]);
        }
        // One last segment writes all next values, and so none is overwritten while the body still needs it.
        run_controls(body, nodes_of(next));
        add_segment(body, members_for(body, nodes_of(next)), next);
        for (std::size_t each = 0; each < variables.size(); ++each)
            assign(body, next[each].first, variables[each]);
        block.script.push_back({loop.name, Command::Repeat{name_of(variables[0]), std::move(body.script)}});
        for (std::size_t each = 0; each < variables.size(); ++each)
            assign(block, name_of(variables[each]), {index, each});
    }

    Nodes members_for(const Block& block, const Nodes& wanted) const {
        return dependencies_.possible(wanted, block.done);
    }

    /// Runs the wanted nodes, whose control nodes are done, and keeps all results that have other users.
    void compute(Block& block, const Nodes& wanted) {
        const Nodes members = members_for(block, wanted);
        NamedValues kept;
        for (const std::size_t node : members) {
            const bool is_free = dependencies_.is_free(node);
            if (!is_free) block.done.insert(node);
            if (is_free ? !wanted.contains(node) : std::ranges::includes(members, users_[node])) continue;
            for (std::size_t output = 0; output < nodes_[node].outputs.size(); ++output)
                kept.emplace_back(name_of({node, output}), Value{node, output});
        }
        if (!kept.empty()) add_segment(block, members, kept);
    }

    void add_segment(Block& block, const Nodes& members, const NamedValues& outputs) {
        block.script.push_back({"", Command::Run{result_.earlier.size()}});
        result_.earlier.push_back(make_segment(block, members, outputs));
    }

    Segment make_segment(const Block& block, const Nodes& members, const NamedValues& outputs,
                         const Nodes& first_inputs = {}) const {
        Segment segment{.options = options_};
        segment.options.shapes = {};
        segment.options.outputs = {};
        segment.options.states = {};
        Topology& topology = segment.topology;
        std::set<std::string> symbols;
        const auto add_input = [&](const Port& port) {
            const Shape shape = substitute(port.type.shape, result_.pinned);
            if (block.is_pinned && is_constant(shape)) segment.options.shapes[port.name] = shape;
            for (const Dimension& size : port.type.shape) symbols.merge(size.symbols());
            return topology.add(port.name, Input{port.type.element, port.type.shape});
        };
        std::map<std::size_t, std::size_t> copies;
        const auto copy_of = [&](Value value) {
            if (members.contains(value.node)) return Value{copies.at(value.node), value.output};
            const std::optional<Value> known = topology.find(name_of(value));
            return known ? *known : add_input({name_of(value), topology_.type_of(value)});
        };

        for (const std::size_t input : first_inputs) copy_of({input});
        for (const std::size_t index : members) {
            const auto& node = nodes_[index];
            copies[index] = topology.add(node.name, node.primitive, map(node.inputs, copy_of)).node;
            symbols.merge(symbols_of(node.primitive));
        }
        const auto results = map(outputs, [&](const auto& output) { return copy_of(output.second); });
        for (std::size_t output = 0; output < outputs.size(); ++output)
            topology.add_output(outputs[output].first, results[output]);
        for (const std::string& symbol : std::set(symbols))
            add_input(carrier_of(symbol, Dimension::symbol(symbol)));
        return segment;
    }

    const Topology& topology_;
    const std::vector<Topology::Impl::Node>& nodes_;
    const CompileOptions& options_;
    Dependencies dependencies_;
    /// By the outputs, in any run.
    Nodes needed_;
    /// The needed nodes that have each node as an input. The outputs count as a node after the last.
    std::vector<Nodes> users_;
    Segmentation result_;
};

}  // namespace

std::optional<Segmentation> cut_into_segments(const Topology& topology, const CompileOptions& options) {
    if (std::ranges::none_of(topology.impl().nodes, is_control, &Topology::Impl::Node::primitive)) return {};
    return Cutter(topology, options).run();
}

Port carrier_of(const std::string& symbol, const Dimension& value) {
    return {fmt::format("(the size {})", symbol), {ElementType::u8, {0, value}}};
}

}  // namespace clarion
