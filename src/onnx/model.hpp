#pragma once

// An ONNX model as plain values, so that lowering depends neither on protobuf nor on files.

#include "core/custom_layer.hpp"

namespace clarion::onnx {

/// The last version of the default domain whose operators Clarion knows.
constexpr std::int64_t newest_opset = 29;

/// Stands for a valid part of a model that Clarion cannot hold. It is an error only where it is needed.
struct Unsupported {
    std::string reason;
    /// The element type of an input that lacks only its shape, which a sample can supply.
    std::optional<ElementType> shapeless = {};
};

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;
using Attribute = std::variant<Unsupported, std::int64_t, float, std::string, Integers, std::vector<float>,
                               std::vector<std::string>, Tensor, Subgraph>;

struct Node {
    /// May be empty, and need not be unique.
    std::string name;
    /// For example "Conv", or "com.example.Warp" for one outside ONNX's default domain.
    std::string operator_name;
    /// An empty name is an optional input or output that is left out.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::map<std::string, Attribute> attributes;
    /// In a function: the attributes that come from its caller, and their names there.
    std::map<std::string, std::string> references;
};

/// A value that exists before any node runs: an input of the graph, or an initializer.
struct Source {
    std::string name;
    std::variant<Unsupported, Input, Constant> content;
};

struct Graph {
    std::vector<Source> sources;
    /// The inputs of a subgraph or a function, which have no sources.
    std::vector<std::string> parameters;
    /// Those that are declared with one axis.
    std::set<std::string> vector_parameters;
    /// Outside the main graph, which keeps the order of its file, each node comes after those that it uses.
    std::vector<Node> nodes;
    std::vector<std::string> outputs;
};

struct FunctionDefinition {
    Graph body;
    std::map<std::string, Attribute> defaults;
    std::optional<std::int64_t> opset;
};

struct Model {
    /// The version of the default domain, if the model imports it.
    std::optional<std::int64_t> opset;
    Graph graph;
    /// By their operator names.
    std::map<std::string, FunctionDefinition> functions;
    /// Of the main graph's tensors, where the model states them. Only custom layers need them.
    std::map<std::string, TensorType> declared_types;
    CustomLayers custom_layers;
};

/// What messages call a node: its name, or else that of its first output.
std::string label_of(const Node& node);
/// For example "node 'conv1' (Conv)".
std::string place_of(const Node& node);

/// A size that a file states by name. Sizes of one name share a symbol, unless the name is a mere
/// placeholder.
Dimension named_size(const std::string& name, const std::string& tensor, std::size_t axis);

/// The element type for a number of ONNX's `TensorProto.DataType`. Throws if Clarion has none.
ElementType element_type(std::int64_t data_type);

}  // namespace clarion::onnx
