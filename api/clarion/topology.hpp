#pragma once

#include <clarion/primitives.hpp>

#include <filesystem>

namespace clarion {

/// One output of one node of a topology.
struct Value {
    std::size_t node = 0;
    std::size_t output = 0;

    bool operator==(const Value&) const = default;
};

/// A named input or output.
struct Port {
    std::string name;
    TensorType type;
};

/// A graph of primitives that knows nothing of devices. Each node is checked as it is added, and a call
/// that throws changes nothing.
class CLARION_API Topology {
public:
    Topology();
    Topology(const Topology& other);
    Topology(Topology&& other) noexcept;
    Topology& operator=(Topology other) noexcept;
    ~Topology();

    /// Adds a node and returns its first output. Names are unique; any node but an input may have none.
    Value add(const std::string& name, Primitive primitive, const std::vector<Value>& inputs = {});
    /// Gives a value a further name, for `find` and `CompileOptions::outputs`.
    void add_name(const std::string& name, Value value);
    /// Appends an output to those that a program has by default.
    void add_output(const std::string& name, Value value);

    std::optional<Value> find(const std::string& name) const;
    TensorType type_of(Value value) const;
    std::vector<Port> inputs() const;
    std::vector<Port> outputs() const;

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::unique_ptr<Impl> impl_;
};

using OperatorAttribute = std::variant<std::int64_t, float, std::string, Integers, std::vector<float>,
                                       std::vector<std::string>, Tensor>;

/// One of ONNX's operators, as its newest opset defines it, or one of the others that `operator_names` lists.
struct Operator {
    std::string name;
    std::map<std::string, OperatorAttribute> attributes;
    std::size_t output_count = 1;
};

/// Adds the primitives that an operator is made of, and returns its outputs, the first of which takes the
/// name. An empty input is an optional one that is left out. A call that throws changes nothing.
CLARION_API std::vector<Value> add_operator(Topology& topology, const std::string& name,
                                            const Operator& operation,
                                            const std::vector<std::optional<Value>>& inputs);
CLARION_API std::vector<std::string> operator_names();

struct OnnxOptions {
    /// Values of the model's inputs, for a model that cannot be imported without them. A small input that
    /// decides an axis, a rank or a scale becomes a constant, and is then no input of the topology. If
    /// sizes must be known, the inputs take their samples' shapes. Other samples have no effect.
    std::map<std::string, Tensor> sample_inputs;
    /// XML files that describe kernels of the user's own. A node whose operator one names takes that kernel.
    std::vector<std::filesystem::path> custom_layers;

    static void fields(auto& self, auto&& field) {
        field("sample_inputs", self.sample_inputs);
        field("custom_layers", self.custom_layers);
    }
};

/// Reads an ONNX model. If it uses operators that Clarion lacks, the error lists them all.
CLARION_API Topology load_onnx(const std::filesystem::path& path, const OnnxOptions& options = {});

struct NodeSupport {
    std::string name;
    std::string operator_name;
    /// Why `load_onnx` cannot import the node. Empty if it can.
    std::string refusal;
};

/// One answer for each node of an ONNX model's main graph, in order.
CLARION_API std::vector<NodeSupport> query_onnx(const std::filesystem::path& path,
                                                const OnnxOptions& options = {});

}  // namespace clarion
