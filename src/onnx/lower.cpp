#include "onnx/lower.hpp"

#include "core/shape_rules.hpp"
#include "core/utility.hpp"
#include "onnx/failures.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

constexpr std::int64_t oldest_opset = 7;

OperatorTable all_operators() {
    OperatorTable all;
    for (const auto family :
         {activation_operators, arithmetic_operators, attention_operators, contraction_operators,
          gather_operators, generator_operators, normalization_operators, reduction_operators,
          resize_operators, shape_operators, slicing_operators, window_operators})
        all.merge(family());
    return all;
}

class Importer {
public:
    explicit Importer(const Model& model) : model_(model) {
        for (const Source& source : model.sources) taken_names_.insert(source.name);
        for (const Node& node : model.nodes) taken_names_.insert(node.outputs.begin(), node.outputs.end());
        for (const Node& node : model.nodes)
            owns_name_.push_back(!node.name.empty() && taken_names_.insert(node.name).second);
        for (const Node& node : model.nodes) used_tensors_.insert(node.inputs.begin(), node.inputs.end());
        used_tensors_.insert(model.outputs.begin(), model.outputs.end());
    }

    Topology run() {
        for (const Source& source : model_.sources) add_source(source);
        for (std::size_t index = 0; index < model_.nodes.size(); ++index)
            add_node(model_.nodes[index], owns_name_[index]);
        for (const std::string& output : model_.outputs)
            attempt("the graph's outputs", [&] { find_tensor(output); });
        failures_.throw_if_any();

        Topology topology = builder_.to_topology();
        for (const auto& [name, operand] : names_) topology.add_name(name, operand.value());
        for (const std::string& output : model_.outputs)
            topology.add_output(output, names_.at(output).value());
        return topology;
    }

private:
    void attempt(const std::string& place, const auto& action) {
        try {
            action();
        } catch (const Error& error) {
            failures_.add(place, error);
        }
    }

    void declare_tensor(const std::string& name) {
        require(declared_tensors_.insert(name).second, "the tensor '{}' is defined twice", name);
    }

    /// Empty if the tensor's producer failed, which has been reported already.
    std::optional<Operand> find_tensor(const std::string& name) const {
        require(declared_tensors_.contains(name),
                "no input, initializer or earlier node gives the tensor '{}'", name);
        const auto found = names_.find(name);
        return found == names_.end() ? std::nullopt : std::optional(found->second);
    }

    void add_source(const Source& source) {
        attempt(fmt::format("tensor '{}'", source.name), [&] {
            require(!source.name.empty(), "an input or initializer needs a name");
            declare_tensor(source.name);
            const auto add = Overloaded{
                [&](const Unsupported& unsupported) {
                    if (used_tensors_.contains(source.name)) refuse("{}", unsupported.reason);
                },
                [&](const auto& primitive) {
                    names_.emplace(source.name, builder_.add(primitive));
                    builder_.steps().back().name = source.name;
                },
            };
            std::visit(add, source.content);
        });
    }

    void add_node(const Node& node, bool owns_name) {
        const std::string place = fmt::format("node '{}' ({})", label_of(node), node.operator_name);
        const auto lowering = operators_.find(node.operator_name);
        if (lowering == operators_.end())
            failures_.add_missing_operator(node.operator_name);
        else
            attempt(place, [&] { lower_node(node, lowering->second, owns_name); });
        for (const std::string& output : node.outputs)
            if (!output.empty()) attempt(place, [&] { declare_tensor(output); });
    }

    void lower_node(const Node& node, Lowering lowering, bool owns_name) {
        require(!node.outputs.empty(), "it has no output");
        require(model_.opset.has_value(), "the model does not say which opset it uses");
        std::vector<std::optional<Operand>> inputs;
        for (const std::string& name : node.inputs) {
            inputs.push_back(name.empty() ? std::nullopt : find_tensor(name));
            if (!name.empty() && !inputs.back()) return;
        }
        const std::size_t first_step = builder_.steps().size();
        Call call(builder_, node, model_.opset.value_or(0), std::move(inputs));
        const Results results = lowering(call);
        call.refuse_unread();
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            if (!call.wants_output(index)) continue;
            if (index >= results.size())
                refuse("output {} ('{}') is not supported", index, node.outputs[index]);
            names_.emplace(node.outputs[index], results[index]);
        }
        if (owns_name) names_.emplace(node.name, results[0]);
        name_steps(first_step, results[0].value(), owns_name ? node.name : node.outputs[0]);
    }

    /// The step that gives the node's result takes its name, and those on the way are "name/primitive".
    void name_steps(std::size_t first_step, Value result, const std::string& name) {
        std::map<std::string_view, int> counts;
        for (std::size_t index = first_step; index < builder_.steps().size(); ++index) {
            Builder::Step& step = builder_.steps()[index];
            const std::string_view kind = name_of(step.primitive);
            if (index == result.node) {
                step.name = name;
                continue;
            }
            do {
                const int count = ++counts[kind];
                step.name = fmt::format("{}/{}{}", name, kind, count == 1 ? "" : fmt::format("_{}", count));
            } while (!taken_names_.insert(step.name).second);
        }
    }

    const Model& model_;
    const OperatorTable operators_ = all_operators();
    Builder builder_;
    Failures failures_;
    /// The tensors and nodes that have been lowered.
    std::map<std::string, Operand> names_;
    /// The tensors that have been passed, whether or not their producers failed.
    std::set<std::string> declared_tensors_;
    std::set<std::string> used_tensors_;
    std::set<std::string> taken_names_;
    /// For each node, whether it is the first to have its name and no tensor has it.
    std::vector<bool> owns_name_;
};

}  // namespace

Topology lower(const Model& model) {
    if (model.opset && *model.opset < oldest_opset)
        refuse("opset {} is older than {}; onnx.version_converter can upgrade the model", *model.opset,
               oldest_opset);
    return Importer(model).run();
}

}  // namespace clarion::onnx
