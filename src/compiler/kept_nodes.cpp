#include "compiler/kept_nodes.hpp"

#include "core/errors.hpp"
#include "core/topology.hpp"

#include <fnmatch.h>

namespace clarion {

std::set<std::string> kept_nodes(const Topology& topology, const CompileOptions& options) {
    const Topology::Impl& graph = topology.impl();
    std::set<std::string> kept;
    for (const std::string& entry : options.kept_in_f32) {
        if (const std::optional<Value> value = topology.find(entry)) {
            kept.insert(graph.nodes[value->node].name);
            continue;
        }
        std::set<std::string> matches;
        const auto try_name = [&](const std::string& name, std::size_t node) {
            if (fnmatch(entry.c_str(), name.c_str(), 0) == 0) matches.insert(graph.nodes[node].name);
        };
        for (const auto& [name, value] : graph.names) try_name(name, value.node);
        for (std::size_t node = 0; node < graph.nodes.size(); ++node) try_name(graph.nodes[node].name, node);
        require(!matches.empty(), "no node is named '{}'", entry);
        kept.merge(matches);
    }
    return kept;
}

}  // namespace clarion
