#pragma once

#include "onnx/operators.hpp"

namespace clarion::onnx {

/// What all graphs of one import share.
struct Context {
    const Model& model;
    Builder builder{};
    /// What refused lowerings would have had to know: the values of these inputs, and the symbols.
    std::set<std::string> wanted_inputs;
    bool wants_sizes = false;
    std::size_t lowered_nodes = 0;
};

const OperatorTable& all_operators();
void refuse_old_opset(std::int64_t opset);

/// The operators that Clarion lacks, for a node and all the graphs and functions within it.
std::set<std::string> missing_operators(const Model& model, const Node& node);

/// The tensors of one graph, or of one use of a subgraph or function, which is lowered in place.
class Scope {
public:
    explicit Scope(Context& shared) : context(shared), opset_(shared.model.opset) {}

    /// Lowers the node, and defines its outputs. Its inputs must be defined.
    Results lower(const Node& node);
    /// Lowers a subgraph, which also sees the tensors of this scope, and gives its outputs.
    Results expand(const Graph& graph, const std::vector<Operand>& arguments) const;

    Context& context;
    /// An optional parameter that a function's caller left out has no value.
    std::map<std::string, std::optional<Operand>> tensors;

private:
    Scope inner() const;
    std::optional<Operand> find(const std::string& name) const;
    Node with_references_resolved(Node node) const;
    Results call_function(const FunctionDefinition& function, const Node& node) const;
    Results run(const Graph& graph);

    const Scope* outer_ = nullptr;
    int depth_ = 0;
    std::optional<std::int64_t> opset_;
    /// Of the call of the function that this scope lies in.
    std::map<std::string, Attribute> attributes_;
};

}  // namespace clarion::onnx
