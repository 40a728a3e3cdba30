#include "runtime/settled_sizes.hpp"

#include "compiler/dependencies.hpp"
#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"
#include "runtime/fallback.hpp"
#include "runtime/network.hpp"

namespace clarion {
namespace {

/// The nodes as a topology whose output is `result`. Empty if they use a symbol that has no value.
std::optional<Topology> excerpt(const Topology& whole, const Nodes& members, Value result,
                                const Bindings& known) {
    Topology part;
    std::map<std::size_t, std::size_t> copies;
    const auto copy_of = [&](Value value) { return Value{copies.at(value.node), value.output}; };
    for (const std::size_t index : members) {
        const auto& node = whole.impl().nodes[index];
        Primitive primitive = node.primitive;
        substitute(primitive, known);
        if (!symbols_of(primitive).empty()) return {};
        copies[index] = part.add("", std::move(primitive), map(node.inputs, copy_of)).node;
    }
    part.add_output("sizes", copy_of(result));
    return part;
}

Integers run_once(const std::shared_ptr<Engine::Impl>& engine, const Topology& topology,
                  const CompileOptions& options) {
    Network::Impl network(build_program(engine, topology,
                                        {.vendor_kernels = false, .binaries = options.binaries},
                                        std::make_shared<Weights>()),
                          {});
    network.execute({});
    const Memory result = network.output("sizes");
    std::vector<std::byte> bytes(memory_bytes(result.impl().type));
    network.queue().read(result.impl().buffer, 0, bytes);
    return Tensor(result.impl().type, std::move(bytes)).to_integers();
}

/// What is wrong with a size is left for a run to report, since it may lie in a branch that is never taken.
template <typename Action>
std::invoke_result_t<Action> unless_invalid(const Action& action) {
    try {
        return action();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_argument) throw;
        return {};
    }
}

/// The topology with these values for symbols, and without the nodes that read them.
Topology with_sizes(const Topology& topology, const Bindings& sizes, const Nodes& reads) {
    Topology settled;
    for (std::size_t index = 0; const auto& node : topology.impl().nodes) {
        Primitive primitive = reads.contains(index) ? Reshape{node.outputs[0].shape} : node.primitive;
        substitute(primitive, sizes);
        settled.add(topology.find(node.name) == Value{index++} ? node.name : "", std::move(primitive),
                    node.inputs);
    }
    for (const auto& [name, value] : topology.impl().names) settled.add_name(name, value);
    for (const auto& [name, value] : topology.impl().outputs) settled.add_output(name, value);
    return settled;
}

std::optional<Topology> settle(const std::shared_ptr<Engine::Impl>& engine, const Topology& topology,
                               const CompileOptions& options) {
    const auto& nodes = topology.impl().nodes;
    const Dependencies dependencies(topology, roots_of(topology, options));
    Bindings known = pin_symbols(topology.inputs(), options.shapes);
    Bindings sizes;
    Nodes reads;
    for (const std::size_t index : dependencies.needed()) {
        const auto* const read = std::get_if<ReadSizes>(&nodes[index].primitive);
        if (!read || !dependencies.is_free(nodes[index].inputs[0].node)) continue;
        const Value list = nodes[index].inputs[0];
        const auto part = unless_invalid(
            [&] { return excerpt(topology, dependencies.makings_of(list.node), list, known); });
        if (!part) continue;
        const Integers values = run_once(engine, *part, options);
        if (std::ranges::any_of(values, [](std::int64_t value) { return value < 0; })) continue;
        for (std::size_t item = 0; item < values.size(); ++item)
            known[read->symbols[item]] = sizes[read->symbols[item]] = values[item];
        reads.insert(index);
    }
    if (reads.empty()) return {};
    return unless_invalid([&] { return std::optional(with_sizes(topology, sizes, reads)); });
}

}  // namespace

std::optional<Segmentation> settle_and_cut(const std::shared_ptr<Engine::Impl>& engine,
                                           const Topology& topology, const CompileOptions& options) {
    if (!has_controls(topology)) return {};
    const std::optional<Topology> settled = settle(engine, topology, options);
    if (!settled || has_controls(*settled)) return cut_into_segments(settled ? *settled : topology, options);
    return Segmentation{.inputs = settled->inputs(), .last = {*settled, options}};
}

}  // namespace clarion
