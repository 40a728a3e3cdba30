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

/// Reads an ONNX model. If it uses operators that Clarion lacks, the error lists them all.
CLARION_API Topology load_onnx(const std::filesystem::path& path);

}  // namespace clarion
