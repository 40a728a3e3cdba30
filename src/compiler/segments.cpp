#include "compiler/segments.hpp"

#include "compiler/dependencies.hpp"
#include "compiler/kept_nodes.hpp"
#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/output_rank.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

#include <utility>

namespace clarion {
namespace {

Nodes nodes_of(const NamedValues& values) {
    Nodes nodes;
    for (const auto& value : values) nodes.insert(value.second.node);
    return nodes;
}

/// False if a shape rule fails with these values for symbols.
bool suits(const Topology& topology, const Bindings& pinned) {
    Topology trial;
    try {
        for (Topology::Impl::Node node : topology.impl().nodes) {
            substitute(node.primitive, pinned);
            trial.add(node.name, std::move(node.primitive), node.inputs);
        }
    } catch (const Error&) {
        return false;
    }
    return true;
}

class Cutter {
public:
    Cutter(const Topology& topology, const CompileOptions& options)
        : topology_(topology),
          nodes_(topology.impl().nodes),
          options_(options),
          kept_(kept_nodes(topology, options)),
          dependencies_(topology, roots_of(topology, options)),
          users_(nodes_.size()),
          result_{.inputs = topology.inputs(), .pinned = pin_symbols(topology.inputs(), options.shapes)} {}

    Segmentation run() {
        const NamedValues outputs = wanted_outputs(topology_, options_.outputs);
        for (const std::size_t node : dependencies_.needed())
            for (const Value input : nodes_[node].inputs) users_[input.node].insert(node);
        const Nodes roots = roots_of(topology_, options_);
        for (const std::size_t root : roots) users_[root].insert(nodes_.size());

        for (std::size_t node = 0; node < nodes_.size(); ++node)
            if (is<Input>(node)) done_.insert(node);
        const Nodes inputs = done_;
        run_controls(roots);
        for (const auto& output : outputs) set_rank(output.first);
        result_.last = make_segment(members_for(nodes_of(outputs)), outputs, inputs);
        result_.last.options.states = options_.states;
        result_.script = std::move(script_);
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

    void finish(std::size_t node) {
        if (done_.insert(node).second) finished_.push_back(node);
    }

    /// The script that `write` makes, which runs only if the boolean has this value.
    Script script_if(Value condition, bool truth, const auto& write) {
        const std::size_t finished = finished_.size();
        const Premises premises = premises_;
        Script script = std::exchange(script_, {});
        premises_.insert({condition.node, condition.output, truth});
        write();
        for (; finished_.size() > finished; finished_.pop_back()) done_.erase(finished_.back());
        premises_ = premises;
        return std::exchange(script_, std::move(script));
    }

    /// Carries out the control nodes that `wanted` needs. Other nodes run as late as they can, which makes
    /// for few and long segments.
    void run_controls(const Nodes& wanted) {
        const Nodes certain = dependencies_.certain(wanted, done_, premises_);
        for (const std::size_t node : certain) {
            if (!is_control(nodes_[node].primitive) || done_.contains(node)) continue;
            const Nodes group = is<Condition>(node) ? conditions_from(node, certain) : Nodes{node};
            Nodes ahead = dependencies_.possible(group, done_);
            std::erase_if(ahead, [&](std::size_t each) {
                return each >= node || !certain.contains(each) || dependencies_.is_free(each);
            });
            if (is<Loop>(node))
                for (const Value variable : variables_of(node)) ahead.insert(first_value(variable).node);
            else
                ahead.insert(nodes_[node].inputs[0].node);
            compute(ahead);

            if (is<ReadSizes>(node)) read_sizes(node);
            if (is<Condition>(node)) branch(group);
            if (is<Loop>(node)) repeat(node);
            for (const std::size_t each : group) finish(each);
        }
    }

    /// Neighbouring conditions that test the same value share their branches.
    Nodes conditions_from(std::size_t first, const Nodes& certain) const {
        Nodes group;
        for (std::size_t node = first; node < nodes_.size() && is<Condition>(node); ++node) {
            const std::vector<Value>& inputs = nodes_[node].inputs;
            if (inputs[0] != nodes_[first].inputs[0] || std::max(inputs[1].node, inputs[2].node) >= first)
                break;
            if (certain.contains(node)) group.insert(node);
        }
        return group;
    }

    Command::Assign assignment(const std::string& from, Value to) const {
        return {from, name_of(to), topology_.type_of(to).shape, dependencies_.introduced_by(to.node)};
    }

    void assign(const std::string& from, Value to) {
        script_.push_back({nodes_[to.node].name, assignment(from, to)});
    }

    void set_rank(const std::string& output) {
        const std::optional<Value> rank = topology_.find(name_of_rank(output));
        if (!rank) return;
        compute({rank->node});
        script_.push_back({nodes_[rank->node].name, Command::SetRank{name_of(*rank), output}});
    }

    void read_sizes(std::size_t index) {
        const auto& node = nodes_[index];
        const std::string tensor = name_of(node.inputs[0]);
        script_.push_back({node.name, Command::Read{tensor, std::get<ReadSizes>(node.primitive).symbols}});
        script_.push_back({node.name, Command::Assign{tensor, name_of({index}), node.outputs[0].shape}});
    }

    void branch(const Nodes& group) {
        const auto& first = nodes_[*group.begin()];
        const auto script_for = [&](std::size_t input) {
            return script_if(first.inputs[0], input == 1, [&] {
                Nodes wanted;
                for (const std::size_t node : group) wanted.insert(nodes_[node].inputs[input].node);
                run_controls(wanted);
                compute(wanted);
                for (const std::size_t node : group) assign(name_of(nodes_[node].inputs[input]), {node});
            });
        };
        Command::Branch command{name_of(first.inputs[0]), script_for(1), script_for(2)};
        script_.push_back({first.name, std::move(command)});
    }

    std::vector<Value> variables_of(std::size_t loop) const {
        std::vector<Value> variables;
        for (std::size_t pair = 0; pair < nodes_[loop].inputs.size(); pair += 2) {
            const Value variable = nodes_[loop].inputs[pair];
            if (!is<LoopVariable>(variable.node) || contains(variables, variable))
                throw Error(ErrorCode::invalid_argument,
                            fmt::format("input {} is no loop variable of its own", pair), nodes_[loop].name);
            variables.push_back(variable);
        }
        return variables;
    }

    Value first_value(Value variable) const { return nodes_[variable.node].inputs[0]; }

    /// The rows that `next` adds to the variable, if it does nothing else. A segment must have written the
    /// first value, since only those are all in one kind of memory.
    std::optional<Value> appended_rows(Value variable, Value next) const {
        const auto& node = nodes_[next.node];
        const auto* const concat = std::get_if<Concat>(&node.primitive);
        const std::size_t first = first_value(variable).node;
        if (!concat || concat->axis != 0 || node.inputs.size() != 2 || is<Input>(first) ||
            is_control(nodes_[first].primitive))
            return {};
        const Value earlier = node.inputs[0];
        const Shape shape = topology_.type_of(variable).shape;
        const bool is_reshaped = is<Reshape>(earlier.node) && nodes_[earlier.node].inputs[0] == variable &&
                                 topology_.type_of(earlier).shape[0] == shape[0];
        return earlier == variable || is_reshaped ? std::optional(node.inputs[1]) : std::nullopt;
    }

    /// Runs what no iteration changes, and so only once.
    void run_invariants(const std::vector<Value>& variables, const Nodes& wanted) {
        Nodes sources;
        for (const Value variable : variables) sources.insert(variable.node);
        const Nodes varying = dependencies_.following(sources, dependencies_.possible(wanted, done_));
        Nodes invariants = dependencies_.certain(wanted, done_, premises_);
        std::erase_if(invariants, [&](std::size_t node) {
            return varying.contains(node) || dependencies_.is_free(node);
        });
        run_controls(invariants);
        compute(invariants);
    }

    void repeat(std::size_t index) {
        const auto& loop = nodes_[index];
        const std::vector<Value> variables = variables_of(index);
        NamedValues next;
        Script updates;
        for (const Value variable : variables) {
            assign(name_of(first_value(variable)), variable);
            const Value value = loop.inputs[2 * next.size() + 1];
            const std::optional<Value> rows = appended_rows(variable, value);
            next.emplace_back("next " + name_of(variable), rows.value_or(value));
            const Command::Assign update = assignment(next.back().first, variable);
            updates.push_back({nodes_[variable.node].name, update});
            if (rows) updates.back().action = Command::Append{update};
        }
        const std::string goes_on = name_of(variables[0]);
        Script iterations = script_if(variables[0], true, [&] {
            for (const Value variable : variables) finish(variable.node);
            run_invariants(variables, nodes_of(next));
            Script body = script_if(variables[0], true, [&] {
                // One last segment writes all next values, and so none is overwritten while it is needed.
                run_controls(nodes_of(next));
                add_segment(members_for(nodes_of(next)), next);
                script_.insert(script_.end(), updates.begin(), updates.end());
            });
            script_.push_back({loop.name, Command::Repeat{goes_on, std::move(body)}});
        });
        // Without an iteration, the invariant work may not even be valid.
        if (iterations.size() > 1) iterations = {{loop.name, Command::Branch{goes_on, iterations, {}}}};
        script_.push_back(std::move(iterations[0]));
        for (std::size_t each = 0; each < variables.size(); ++each)
            assign(name_of(variables[each]), {index, each});
    }

    Nodes members_for(const Nodes& wanted) const {
        Nodes members = dependencies_.possible(wanted, done_);
        for (const std::size_t node : members)
            if (is<LoopVariable>(node))
                throw Error(ErrorCode::invalid_argument, "the variable is used outside of its loop",
                            nodes_[node].name);
        return members;
    }

    /// Runs the wanted nodes, whose control nodes are done, and keeps all results that have other users.
    void compute(const Nodes& wanted) {
        const Nodes members = members_for(wanted);
        const auto is_member = [&](std::size_t node) { return members.contains(node); };
        NamedValues kept;
        for (const std::size_t node : members) {
            const bool is_free = dependencies_.is_free(node);
            if (!is_free) finish(node);
            if (is_free ? !wanted.contains(node) : std::ranges::all_of(users_[node], is_member)) continue;
            for (std::size_t output = 0; output < nodes_[node].outputs.size(); ++output)
                kept.emplace_back(name_of({node, output}), Value{node, output});
        }
        if (!kept.empty()) add_segment(members, kept);
    }

    void add_segment(const Nodes& members, const NamedValues& outputs) {
        script_.push_back({"", Command::Run{result_.earlier.size()}});
        result_.earlier.push_back(make_segment(members, outputs));
    }

    Segment make_segment(const Nodes& members, const NamedValues& outputs,
                         const Nodes& first_inputs = {}) const {
        Segment segment{.options = options_};
        segment.options.shapes = {};
        segment.options.outputs = {};
        segment.options.states = {};
        segment.options.kept_in_f32 = {};
        Topology& topology = segment.topology;
        std::set<std::string> symbols;
        const auto add_input = [&](const Port& port) {
            const Shape shape = substitute(port.type.shape, result_.pinned);
            if (is_constant(shape)) segment.options.shapes[port.name] = shape;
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
            if (kept_.contains(node.name)) segment.options.kept_in_f32.push_back(node.name);
            symbols.merge(symbols_of(node.primitive));
        }
        const auto results = map(outputs, [&](const auto& output) { return copy_of(output.second); });
        for (std::size_t output = 0; output < outputs.size(); ++output)
            topology.add_output(outputs[output].first, results[output]);
        for (const std::string& symbol : std::set(symbols))
            add_input(carrier_of(symbol, Dimension::symbol(symbol)));
        // What may not run need not suit the pinned shapes, and is an error only if it does run.
        if (!premises_.empty() && !result_.pinned.empty() && !suits(topology, result_.pinned))
            segment.options.shapes = {};
        return segment;
    }

    const Topology& topology_;
    const std::vector<Topology::Impl::Node>& nodes_;
    const CompileOptions& options_;
    std::set<std::string> kept_;
    Dependencies dependencies_;
    /// The needed nodes that have each node as an input. The outputs count as a node after the last.
    std::vector<Nodes> users_;
    Segmentation result_;

    /// The script in the making: the whole program's, a branch's, or a loop's body.
    Script script_;
    Premises premises_;
    /// The nodes that have run when it has got this far, and the order in which they did.
    Nodes done_;
    std::vector<std::size_t> finished_;
};

}  // namespace

std::optional<Segmentation> cut_into_segments(const Topology& topology, const CompileOptions& options) {
    if (!has_controls(topology)) return {};
    return Cutter(topology, options).run();
}

Port carrier_of(const std::string& symbol, const Dimension& value) {
    return {fmt::format("(the size {})", symbol), {ElementType::u8, {0, value}}};
}

}  // namespace clarion
