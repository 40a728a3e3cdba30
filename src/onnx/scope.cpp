#include "onnx/scope.hpp"

#include "core/utility.hpp"
#include "onnx/custom.hpp"
#include "onnx/forks.hpp"

namespace clarion::onnx {
namespace {

// A small file could otherwise unfold without end.
constexpr int deepest_nesting = 64;
constexpr std::size_t most_nodes = 500'000;

void collect_missing(const Model& model, const Node& node, std::set<std::string>& seen,
                     std::set<std::string>& missing) {
    const auto search = [&](const Graph& graph) {
        for (const Node& each : graph.nodes) collect_missing(model, each, seen, missing);
    };
    for (const auto& attribute : node.attributes)
        if (const auto* const graph = std::get_if<Subgraph>(&attribute.second)) search(**graph);
    if (find_custom_layer(model, node) != nullptr) return;
    if (all_operators().contains(node.operator_name) || !seen.insert(node.operator_name).second) return;
    if (const auto function = model.functions.find(node.operator_name); function != model.functions.end())
        search(function->second.body);
    else
        missing.insert(node.operator_name);
}

Results lower_call(Lowering lowering, Call& call) {
    try {
        Results results = lowering(call);
        call.refuse_unread();
        return results;
    } catch (const SymbolicSize& error) {
        call.ask_for_sizes();
        refuse("{}", error.what());
    }
}

}  // namespace

const OperatorTable& all_operators() {
    static const OperatorTable table = [] {
        OperatorTable all;
        for (const auto family : {activation_operators,  arithmetic_operators,   attention_operators,
                                  contraction_operators, control_operators,      detection_operators,
                                  gather_operators,      generator_operators,    linear_attention_operators,
                                  loss_operators,        microsoft_operators,    normalization_operators,
                                  packing_operators,     quantization_operators, recurrent_operators,
                                  reduction_operators,   resize_operators,       sampling_operators,
                                  scatter_operators,     selection_operators,    sequence_operators,
                                  shape_operators,       signal_operators,       slicing_operators,
                                  token_operators,       transposed_operators,   window_operators})
            all.merge(family());
        return all;
    }();
    return table;
}

void refuse_old_opset(std::int64_t opset) {
    constexpr std::int64_t oldest = 7;
    if (opset < oldest)
        refuse("opset {} is older than {}; onnx.version_converter can upgrade the model", opset, oldest);
}

std::set<std::string> missing_operators(const Model& model, const Node& node) {
    std::set<std::string> seen;
    std::set<std::string> missing;
    collect_missing(model, node, seen, missing);
    return missing;
}

Results Scope::lower(const Node& node) {
    require(!node.outputs.empty(), "it has no output");
    if (++context.lowered_nodes > most_nodes) refuse("the model unfolds to more than {} nodes", most_nodes);
    const auto given = [&] { return map(node.inputs, [&](const std::string& name) { return find(name); }); };
    Results results;
    if (const CustomLayer* const layer = find_custom_layer(context.model, node)) {
        results = for_each_case(given(), [&](const Inputs& inputs) {
            return lower_custom(*layer, context.model, node, context.builder, inputs);
        });
    } else if (const auto lowering = all_operators().find(node.operator_name);
               lowering != all_operators().end()) {
        require(opset_.has_value(), "the model does not say which opset it uses");
        refuse_old_opset(*opset_);
        results = for_each_case(given(), [&](const Inputs& inputs) {
            Call call(*this, node, opset_.value_or(0), inputs);
            return lower_call(lowering->second, call);
        });
    } else {
        const auto function = context.model.functions.find(node.operator_name);
        if (function == context.model.functions.end()) refuse("the operator is missing");
        results = call_function(function->second, node);
    }
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
        if (node.outputs[index].empty()) continue;
        if (index >= results.size()) refuse("output {} ('{}') is not supported", index, node.outputs[index]);
        tensors.emplace(node.outputs[index], results[index]);
    }
    return results;
}

Results Scope::expand(const Graph& graph, const std::vector<Operand>& arguments) const {
    require(arguments.size() == graph.parameters.size(), "its subgraph takes {} inputs, not {}",
            graph.parameters.size(), arguments.size());
    Scope scope = inner();
    scope.outer_ = this;
    scope.attributes_ = attributes_;
    for (std::size_t index = 0; index < arguments.size(); ++index)
        scope.tensors.emplace(graph.parameters[index], arguments[index]);
    return scope.run(graph);
}

Scope Scope::inner() const {
    if (depth_ == deepest_nesting) refuse("functions and subgraphs nest more than {} deep", deepest_nesting);
    Scope scope(context);
    scope.depth_ = depth_ + 1;
    scope.opset_ = opset_;
    return scope;
}

std::optional<Operand> Scope::find(const std::string& name) const {
    if (name.empty()) return {};
    if (const auto found = tensors.find(name); found != tensors.end()) return found->second;
    if (outer_ == nullptr)
        fail(ErrorCode::invalid_argument, "no input, initializer or earlier node gives the tensor '{}'",
             name);
    return outer_->find(name);
}

Node Scope::with_references_resolved(Node node) const {
    for (const auto& [name, referred] : node.references)
        if (const auto given = attributes_.find(referred); given != attributes_.end())
            node.attributes.insert_or_assign(name, given->second);
    return node;
}

Results Scope::call_function(const FunctionDefinition& function, const Node& node) const {
    const std::vector<std::string>& parameters = function.body.parameters;
    require(node.inputs.size() <= parameters.size(), "the function takes {} inputs, not {}",
            parameters.size(), node.inputs.size());
    Scope scope = inner();
    if (function.opset) scope.opset_ = function.opset;
    scope.attributes_ = node.attributes;
    scope.attributes_.insert(function.defaults.begin(), function.defaults.end());
    for (std::size_t index = 0; index < parameters.size(); ++index)
        scope.tensors.emplace(parameters[index],
                              index < node.inputs.size() ? find(node.inputs[index]) : std::nullopt);
    return scope.run(function.body);
}

Results Scope::run(const Graph& graph) {
    for (const Source& source : graph.sources) {
        if (const auto* const unsupported = std::get_if<Unsupported>(&source.content))
            refuse("tensor '{}': {}", source.name, unsupported->reason);
        tensors.emplace(source.name, context.builder.add(std::get<Constant>(source.content)));
    }
    for (const Node& node : graph.nodes) {
        try {
            lower(with_references_resolved(node));
        } catch (const Error& error) {
            fail(error.code(), "{}: {}", place_of(node), error.what());
        }
    }
    Results results;
    for (const std::string& name : graph.outputs) {
        const auto output = find(name);
        if (!output) fail(ErrorCode::invalid_argument, "the output '{}' has no value", name);
        results.push_back(*output);
    }
    require(!results.empty(), "a graph has no output");
    return results;
}

}  // namespace clarion::onnx
