#include "core/topology.hpp"

#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

namespace clarion {

Topology::Topology() : impl_(std::make_unique<Impl>()) {}
Topology::Topology(const Topology& other) : impl_(std::make_unique<Impl>(*other.impl_)) {}
Topology::Topology(Topology&& other) noexcept = default;
Topology::~Topology() = default;

Topology& Topology::operator=(Topology other) noexcept {
    impl_.swap(other.impl_);
    return *this;
}

Value Topology::add(const std::string& name, Primitive primitive, const std::vector<Value>& inputs) {
    const Value value{.node = impl_->nodes.size()};
    const std::string label = name.empty() ? fmt::format("{}#{}", name_of(primitive), value.node) : name;
    auto outputs = at_node(label, [&] {
        require(!impl_->names.contains(name), "another node has this name");
        require(!name.empty() || !std::holds_alternative<Input>(primitive), "an input needs a name");
        Guards guards;  // The compiler collects them again, for the shapes that it is given.
        return infer_types(primitive, map(inputs, [&](Value input) { return type_of(input); }), guards);
    });
    impl_->nodes.push_back({label, std::move(primitive), inputs, std::move(outputs)});
    if (!name.empty()) impl_->names.emplace(name, value);
    return value;
}

void Topology::add_name(const std::string& name, Value value) {
    type_of(value);
    require(!name.empty(), "a name cannot be empty");
    require(impl_->names.emplace(name, value).first->second == value, "another node has the name '{}'", name);
}

void Topology::add_output(const std::string& name, Value value) {
    type_of(value);
    require(!name.empty(), "an output needs a name");
    for (const auto& output : impl_->outputs)
        require(output.first != name, "two outputs are named '{}'", name);
    impl_->outputs.emplace_back(name, value);
    impl_->names.emplace(name, value);
}

std::optional<Value> Topology::find(const std::string& name) const {
    const auto found = impl_->names.find(name);
    if (found == impl_->names.end()) return {};
    return found->second;
}

TensorType Topology::type_of(Value value) const {
    require(value.node < impl_->nodes.size() && value.output < impl_->nodes[value.node].outputs.size(),
            "the value is not part of this topology");
    return impl_->nodes[value.node].outputs[value.output];
}

std::vector<Port> Topology::inputs() const {
    std::vector<Port> ports;
    for (const Impl::Node& node : impl_->nodes)
        if (std::holds_alternative<Input>(node.primitive)) ports.push_back({node.name, node.outputs[0]});
    return ports;
}

std::vector<Port> Topology::outputs() const {
    return map(impl_->outputs,
               [&](const auto& output) { return Port{output.first, type_of(output.second)}; });
}

}  // namespace clarion
