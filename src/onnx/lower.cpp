#include "onnx/lower.hpp"

#include "core/interrupt.hpp"
#include "core/output_rank.hpp"
#include "core/shape_rules.hpp"
#include "core/topology.hpp"
#include "core/utility.hpp"
#include "onnx/failures.hpp"
#include "onnx/forks.hpp"
#include "onnx/order.hpp"
#include "onnx/scope.hpp"

namespace clarion::onnx {
namespace {

/// Larger inputs are data, which a topology is never specialised to.
constexpr std::int64_t largest_specializing_input = 64;

/// Lowers each node of a model that can be lowered, and notes why the others cannot.
class Importer {
public:
    explicit Importer(const Model& model) : graph_(model.graph), context_{model} {
        for (const Source& source : graph_.sources) taken_names_.insert(source.name);
        for (const Node& node : graph_.nodes) taken_names_.insert(node.outputs.begin(), node.outputs.end());
        std::vector<bool> owns_name;  // A node is the first to have its name, and no tensor has it.
        for (const Node& node : graph_.nodes) {
            owns_name.push_back(!node.name.empty() && taken_names_.insert(node.name).second);
            used_tensors_.merge(names_read_by(node));
        }
        used_tensors_.insert(graph_.outputs.begin(), graph_.outputs.end());

        for (const Source& source : graph_.sources) add_source(source);
        support_.resize(graph_.nodes.size());
        for (const std::int64_t index : execution_order(graph_.nodes))
            support_[index] = add_node(graph_.nodes[index], owns_name[index]);
        for (const std::string& output : graph_.outputs)
            attempt("the graph's outputs", [&] { expect_declared(output); });
    }

    const Context& context() const { return context_; }
    const Failures& failures() const { return failures_; }
    std::vector<NodeSupport> support() const { return support_; }

    Topology topology() const {
        Topology topology = context_.builder.to_topology();
        for (const auto& [name, value] : named_values_) topology.add_name(name, value);
        for (const std::string& output : graph_.outputs)
            topology.add_output(output, named_values_.at(output));
        return topology;
    }

private:
    /// Gives the message of the action's error, if any.
    std::string attempt(const std::string& place, const auto& action) {
        try {
            action();
            return {};
        } catch (const Error& error) {
            failures_.add(place, error);
            return error.what();
        }
    }

    void declare_tensor(const std::string& name) {
        require(declared_tensors_.insert(name).second, "the tensor '{}' is defined twice", name);
    }

    void expect_declared(const std::string& name) const {
        require(declared_tensors_.contains(name),
                "no input, initializer or earlier node gives the tensor '{}'", name);
    }

    /// Lets the topology's users find a tensor by this name, and gives it.
    std::optional<Value> give_name(const std::string& name, const Operand& operand) {
        const std::optional<Published> published = publish(operand);
        if (!published && contains(graph_.outputs, name))
            refuse("'{}' is a sequence, and only tensors can be outputs", name);
        if (!published) return {};
        if (published->rank) named_values_.emplace(name_of_rank(name), published->rank->value());
        return named_values_.emplace(name, published->tensor.value()).first->second;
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
                    scope_.tensors.emplace(source.name, context_.builder.add(primitive));
                    context_.builder.steps().back().name = source.name;
                    give_name(source.name, *scope_.tensors.at(source.name));
                },
            };
            std::visit(add, source.content);
        });
    }

    NodeSupport add_node(const Node& node, bool owns_name) {
        check_interrupt();
        NodeSupport support{label_of(node), node.operator_name, lower_node(node, owns_name)};
        for (const std::string& output : node.outputs)
            if (!output.empty()) attempt(place_of(node), [&] { declare_tensor(output); });
        return support;
    }

    /// Gives the reason if the node cannot be lowered.
    std::string lower_node(const Node& node, bool owns_name) {
        if (const std::set<std::string> missing = missing_operators(context_.model, node); !missing.empty()) {
            for (const std::string& name : missing) failures_.add_missing_operator(name);
            return "missing operators: " + join(missing);
        }
        // The fault of a tensor's producer has been reported already.
        for (const std::string& name : names_read_by(node))
            if (declared_tensors_.contains(name) && !scope_.tensors.contains(name))
                return fmt::format("its input '{}' could not be imported", name);
        return attempt(place_of(node), [&] {
            const std::size_t first_step = context_.builder.steps().size();
            const Results results = scope_.lower(node);
            for (std::size_t index = 1; index < node.outputs.size(); ++index)
                if (!node.outputs[index].empty()) give_name(node.outputs[index], results[index]);
            std::optional<Value> result;
            if (!node.outputs[0].empty()) result = give_name(node.outputs[0], results[0]);
            if (owns_name) result = give_name(node.name, results[0]);
            name_steps(first_step, result, owns_name ? node.name : node.outputs[0]);
        });
    }

    /// The step that gives the node's result takes its name, and those on the way are "name/primitive".
    void name_steps(std::size_t first_step, std::optional<Value> result, const std::string& name) {
        std::map<std::string_view, int> counts;
        for (std::size_t index = first_step; index < context_.builder.steps().size(); ++index) {
            Builder::Step& step = context_.builder.steps()[index];
            const std::string_view kind = name_of(step.primitive);
            if (Value{index} == result) {
                step.name = name;
                continue;
            }
            do {
                const int count = ++counts[kind];
                step.name = fmt::format("{}/{}{}", name, kind, count == 1 ? "" : fmt::format("_{}", count));
            } while (!taken_names_.insert(step.name).second);
        }
    }

    const Graph& graph_;
    Context context_;
    Scope scope_{context_};
    Failures failures_;
    std::vector<NodeSupport> support_;
    std::map<std::string, Value> named_values_;
    /// The tensors that have been passed, whether or not their producers failed.
    std::set<std::string> declared_tensors_;
    std::set<std::string> used_tensors_;
    std::set<std::string> taken_names_;
};

/// Whether an import asked for the value of an input of this shape, and may have it.
bool wants_value(const Context& asked, const std::string& name, const Shape& shape) {
    return asked.wanted_inputs.contains(name) &&
           (!is_constant(shape) || element_count(shape).value() <= largest_specializing_input);
}

std::optional<ElementType> shapeless_element(const Source& source) {
    const auto* const unsupported = std::get_if<Unsupported>(&source.content);
    return unsupported ? unsupported->shapeless : std::nullopt;
}

/// Fixes those inputs, or their shapes, that an import asked to know. Says whether that changed anything.
bool specialize(Graph& graph, const Context& asked, const OnnxOptions& options) {
    bool changed = false;
    for (Source& source : graph.sources) {
        auto* const input = std::get_if<Input>(&source.content);
        const auto sample = options.sample_inputs.find(source.name);
        if (input == nullptr || sample == options.sample_inputs.end()) continue;
        const Shape& shape = sample->second.type().shape;
        const bool fixes_value = wants_value(asked, source.name, shape);
        if (!fixes_value && (!asked.wants_sizes || is_constant(input->shape))) continue;

        const std::string mismatch =
            fmt::format("the input '{}' is {}, but its sample is {}", source.name, input->shape, shape);
        require(shape.size() == input->shape.size(), "{}", mismatch);
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            Guards().equal(shape[axis], input->shape[axis], mismatch);
        input->shape = shape;
        if (fixes_value) source.content = Constant{sample->second.convert(input->element)};
        changed = true;
    }
    return changed;
}

bool could_use_samples(const Graph& graph, const Context& asked) {
    return std::ranges::any_of(graph.sources, [&](const Source& source) {
        const auto* const input = std::get_if<Input>(&source.content);
        if (input == nullptr) return shapeless_element(source).has_value();
        return wants_value(asked, source.name, input->shape) ||
               (asked.wants_sizes && !is_constant(input->shape));
    });
}

/// Imports again for as long as the samples can tell a refused node something new.
auto import_model(Model& model, const OnnxOptions& options, auto result_of) {
    for (Source& source : model.graph.sources)
        if (const auto element = shapeless_element(source);
            element && options.sample_inputs.contains(source.name))
            source.content = Input{*element, options.sample_inputs.at(source.name).type().shape};
    while (true) {
        const Importer importer(model);
        if (!specialize(model.graph, importer.context(), options)) return result_of(importer);
    }
}

}  // namespace

Topology lower(Model model, const OnnxOptions& options) {
    if (model.opset) refuse_old_opset(*model.opset);  // Once, not for each node.
    return import_model(model, options, [&](const Importer& importer) {
        importer.failures().throw_if_any(could_use_samples(model.graph, importer.context()));
        Topology topology = importer.topology();
        if (model.opset > newest_opset)
            topology.impl().warnings.push_back(
                fmt::format("the model has opset {}, and Clarion knows opsets up to {}; an operator "
                            "that has changed since runs as it was then",
                            *model.opset, newest_opset));
        return topology;
    });
}

std::pair<Topology, std::vector<CachedAttention>> lower_with_caches(const Model& model) {
    const Importer importer(model);
    importer.failures().throw_if_any(false);
    return {importer.topology(), importer.context().builder.cached_attentions};
}

std::vector<NodeSupport> query(Model model, const OnnxOptions& options) {
    return import_model(model, options, [](const Importer& importer) { return importer.support(); });
}

}  // namespace clarion::onnx
