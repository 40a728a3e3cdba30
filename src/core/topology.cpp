#include "core/topology.hpp"

#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace clarion {
namespace {

constexpr std::size_t heavy_bytes = 16 << 20;

std::size_t weight_bytes(const Topology::Impl& topology) {
    std::size_t bytes = 0;
    for (const Topology::Impl::Node& node : topology.nodes)
        if (const auto* const constant = std::get_if<Constant>(&node.primitive))
            bytes += constant->value.bytes().size();
    return bytes;
}

/// glibc would keep the pages of freed weights resident, since small live objects lie between them.
void return_free_memory() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

}  // namespace

Topology::Topology() : impl_(std::make_unique<Impl>()) {}
Topology::Topology(const Topology& other) : impl_(std::make_unique<Impl>(*other.impl_)) {}
Topology::Topology(Topology&& other) noexcept = default;

Topology::~Topology() {
    const bool was_heavy = impl_ && weight_bytes(*impl_) >= heavy_bytes;
    impl_.reset();
    if (was_heavy) return_free_memory();
}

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
