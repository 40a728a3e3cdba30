#include "api/c/boundary.hpp"
#include "core/shape.hpp"

using namespace clarion;
using namespace clarion::c;

namespace {

template <typename Byte, typename Void>
std::vector<std::span<Byte>> spans_of(const std::vector<Port>& ports, Void* const* data,
                                      std::string_view name) {
    std::vector<std::span<Byte>> spans;
    for (Void* const first : list(data, ports.size(), name))
        spans.push_back(list(static_cast<Byte*>(first), byte_count(ports[spans.size()].type).value(), name));
    return spans;
}

}  // namespace

clarion_status clarion_tiled_create(clarion_engine* const* engines, size_t count,
                                    const clarion_topology* topology, int64_t memory_limit,
                                    const clarion_attribute* options, clarion_tiled** tiled) {
    return give_handle(tiled, [&] {
        return TiledNetwork(unwrap(engines, count), unwrap(topology), memory_limit,
                            read_fields<CompileOptions>(from_c(options)));
    });
}

void clarion_tiled_release(clarion_tiled* tiled) { delete tiled; }

clarion_status clarion_tiled_inputs(const clarion_tiled* tiled, const clarion_port** ports, size_t* count) {
    return guarded([&] { give_list(handle(tiled).inputs, ports, count); });
}

clarion_status clarion_tiled_outputs(const clarion_tiled* tiled, const clarion_port** ports, size_t* count) {
    return guarded([&] { give_list(handle(tiled).outputs, ports, count); });
}

clarion_status clarion_tiled_tile_count(const clarion_tiled* tiled, size_t* count) {
    return give(count, [&] { return unwrap(tiled).tile_count(); });
}

clarion_status clarion_tiled_run(clarion_tiled* tiled, const void* const* inputs, void* const* outputs,
                                 clarion_progress progress, void* context) {
    return guarded([&] {
        TiledNetwork& network = unwrap(tiled);
        network.run(spans_of<const std::byte>(network.inputs(), inputs, "inputs"),
                    spans_of<std::byte>(network.outputs(), outputs, "outputs"), from_c(progress, context));
    });
}
