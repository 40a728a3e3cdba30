#include "inspect/graph_json.hpp"

#include "compiler/memory_plan.hpp"
#include "core/attributes.hpp"
#include "core/element_type.hpp"
#include "core/functions.hpp"
#include "core/shape_rules.hpp"
#include "inspect/values.hpp"

#include <cmath>
#include <numeric>

namespace clarion {
namespace {

Json json_of(const Dimension& size) {
    return size.is_constant() ? Json(size.value()) : Json(size.to_string());
}

Json json_of(const Shape& sizes) {
    return map(sizes, [](const Dimension& size) { return json_of(size); });
}

Json json_of(const Item& item) {
    return std::visit(Overloaded{[](const Tensor& tensor) { return Json(to_string(tensor.type())); },
                                 [](double number) {
                                     return std::isfinite(number) ? Json(number)
                                                                  : Json(fmt::format("{}", number));
                                 },
                                 [](const auto& other) { return Json(other); }},
                      item);
}

Json attributes_json(const Operation& operation) {
    Json json = Json::object();
    // A pointwise node's expression says all.
    if (std::holds_alternative<Pointwise>(operation.primitive) && operation.arity == 0) return json;
    for (const auto& [name, items] : attributes_of(operation.primitive))
        json[name] = map(items, [](const Item& item) { return json_of(item); });
    if (operation.upsampling != Integers{1}) json["upsampling"] = operation.upsampling;
    if (operation.has_phases) json["has_phases"] = true;
    if (operation.maps_mask) json["maps_mask"] = true;
    if (operation.squares) json["squares"] = true;
    if (operation.moment_pieces > 0) json["moment_pieces"] = operation.moment_pieces;
    if (operation.has_centered_weights) json["has_centered_weights"] = true;
    if (operation.sums_per_result > 1) json["sums_per_result"] = operation.sums_per_result;
    if (const auto& prologue = operation.prologue) {
        if (prologue->epsilon) json["epsilon"] = *prologue->epsilon;
        if (prologue->centers) json["centers"] = true;
        json["has_factors"] = prologue->has_factors;
        if (prologue->packing)
            json["packing"] = {{"bits", prologue->packing->bits}, {"block", prologue->packing->block}};
    }
    return json;
}

std::string spell(const Tensor& literal) {
    const ElementType element = literal.type().element;
    if (element == ElementType::f64) return fmt::format("{}", values_as<double>(literal)[0]);
    return is_float(element) ? fmt::format("{}", literal.to_floats()[0])
                             : fmt::format("{}", literal.to_integers()[0]);
}

/// Notes the functions that a node applies after its primitive, and how they fit together.
void add_expression(Json& json, const Operation& operation) {
    std::vector<std::string> fused;
    std::vector<std::string> statements;
    std::vector<std::string> terms;
    for (const Term& term : operation.epilogue) {
        if (term.kind == Term::Kind::produced) {
            terms.push_back(operation.sums_per_result > 1 ? fmt::format("result{}", term.input) : "result");
        } else if (term.kind == Term::Kind::operand) {
            terms.push_back(fmt::format("input{}", term.input));
        } else if (term.kind == Term::Kind::literal) {
            terms.push_back(spell(term.literal));
        } else {
            fused.emplace_back(term.kind == Term::Kind::apply ? info_of(term.function).name
                                                              : to_string(term.element));
            const auto arguments = map(term.arguments, [&](std::size_t argument) { return terms[argument]; });
            terms.push_back(fmt::format("t{}", statements.size()));
            statements.push_back(fmt::format("{} = {}({})", terms.back(), fused.back(), join(arguments)));
        }
    }
    json["fused"] = fused;
    json["expression"] = join(statements, "; ");
}

Json reference_json(const Result* result) {
    return {{"node", result->producer->id}, {"output", result - result->producer->outputs.data()}};
}

Json result_json(const Result& result) {
    const Layout& layout = result.layout;
    Json json{{"element", to_string(layout.element)},
              {"shape", json_of(layout.shape)},
              {"strides", json_of(layout.strides)},
              {"offset", json_of(layout.offset)}};
    if (layout.blocking)
        json["blocking"] = {{"axis", layout.blocking->axis},
                            {"size", layout.blocking->size},
                            {"interleave", layout.blocking->interleave}};
    if (result.storage) json["storage"] = *result.storage;
    return json;
}

Json node_json(const Node& node) {
    std::set<std::size_t> users;
    for (const Result& result : node.outputs)
        for (const Node* user : result.users) users.insert(user->id);
    std::vector<std::string> sources = node.absorbed;
    sources.push_back(node.name);

    Json json{{"id", node.id},
              {"name", node.name},
              {"type", name_of(node.operation.primitive)},
              {"attributes", attributes_json(node.operation)},
              {"sources", sources},
              {"constant", node.is_constant},
              {"inputs", map(node.inputs, reference_json)},
              {"users", users},
              {"outputs", map(node.outputs, result_json)}};
    add_expression(json, node.operation);
    for (const Problem& layer : node.layers) {
        Json& entry = json["layers"].emplace_back(Json{{"type", name_of(layer.operation.primitive)},
                                                       {"attributes", attributes_json(layer.operation)}});
        add_expression(entry, layer.operation);
    }
    if (node.kernel) {
        const NodeInfo& info = node.kernel->info;
        json["kernel"] = {
            {"name", info.kernel}, {"parameters", info.parameters}, {"declined", info.declined}};
    }
    return json;
}

Json launch_json(const CompiledProgram& program, const Step& step, const QueuePlan::Entry& entry) {
    return {{"nodes", step.nodes},
            {"source", source_file_of(program.kernels[step.kernel])},
            {"groups", json_of(step.selected.plan.tiles)},
            {"items", step.selected.plan.source.items},
            {"queue", entry.queue},
            {"waits", entry.waits}};
}

/// The arena as one range of bytes, in which each allocation follows the one before.
struct Arena {
    Arena(const CompiledProgram& program, const QueuePlan& queues, const DeviceProfile& device)
        : lifetimes(arena_lifetimes(program, {})),
          plan(plan_memory(lifetimes, device.max_allocation, queues.rivals)) {}

    std::int64_t start_of(std::size_t block) const {
        return std::accumulate(plan.blocks.begin(), plan.blocks.begin() + block, std::int64_t{0});
    }
    std::int64_t offset_of(std::size_t buffer) const {
        return start_of(plan.places[buffer].block) + plan.places[buffer].offset;
    }

    std::vector<Lifetime> lifetimes;
    MemoryPlan plan;
};

void add_arena(Json& graph, const CompiledProgram& program, const Arena& arena) {
    Json tensors = Json::array();
    for (std::size_t buffer = 0; buffer < program.buffers.size(); ++buffer) {
        const Lifetime& lifetime = arena.lifetimes[buffer];
        if (lifetime.bytes == 0) continue;
        tensors.push_back({{"node", program.steps[lifetime.first].nodes.back()},
                           {"offset", arena.offset_of(buffer)},
                           {"bytes", lifetime.bytes},
                           {"first", lifetime.first},
                           {"last", std::min(lifetime.last, program.steps.size() - 1)}});
    }
    graph["arena"] = {{"bytes", arena.start_of(arena.plan.blocks.size())},
                      {"live_bytes", arena.plan.live_bytes},
                      {"tensors", tensors}};

    // Views and concatenations have no step, but share their storage with a node that has.
    std::map<std::size_t, std::int64_t> offsets;
    for (const Json& node : graph["nodes"]) {
        if (!node.contains("launch")) continue;
        const Step& step = program.steps[node["launch"]];
        if (step.nodes.back() == node["id"] && arena.lifetimes[step.output.buffer].bytes > 0)
            offsets[node["outputs"][0]["storage"]] = arena.offset_of(step.output.buffer) + step.output.offset;
    }
    for (Json& node : graph["nodes"])
        for (Json& output : node["outputs"])
            if (output.contains("storage") && offsets.contains(output["storage"]))
                output["arena_offset"] = offsets[output["storage"]];
}

}  // namespace

Json graph_json(const Graph& graph) {
    const auto output_json = [](const Graph::Output& output) {
        Json json{{"name", output.port.name}};
        json.update(reference_json(output.result));
        return json;
    };
    return {{"nodes", map(graph.nodes, node_json)}, {"outputs", map(graph.outputs, output_json)}};
}

void add_program(Json& graph, const CompiledProgram& program, const QueuePlan& queues,
                 const DeviceProfile& device) {
    std::map<std::size_t, std::size_t> launch_of_node;
    graph["launches"] = Json::array();
    for (std::size_t index = 0; index < program.steps.size(); ++index) {
        graph["launches"].push_back(launch_json(program, program.steps[index], queues.entries[index]));
        for (const std::size_t node : program.steps[index].nodes) launch_of_node[node] = index;
    }
    for (Json& node : graph["nodes"])
        if (launch_of_node.contains(node["id"])) node["launch"] = launch_of_node[node["id"]];

    std::int64_t weight_bytes = 0;
    bool has_symbols = false;
    for (const Buffer& buffer : program.buffers) {
        if (buffer.pool == Buffer::Pool::weights) weight_bytes += buffer.bytes.value();
        if (buffer.pool == Buffer::Pool::arena) has_symbols |= !buffer.bytes.is_constant();
    }
    graph["weight_bytes"] = weight_bytes;
    if (!has_symbols) add_arena(graph, program, Arena(program, queues, device));
}

std::string source_file_of(const KernelCode& kernel) { return "kernels/" + kernel.entry_point + ".cl"; }

}  // namespace clarion
