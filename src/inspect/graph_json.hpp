#pragma once

// The schema is in docs/debugging.md.

#include "compiler/queue_plan.hpp"
#include "formats/json.hpp"

namespace clarion {

/// The keys "nodes" and "outputs".
Json graph_json(const Graph& graph);

/// Adds the launches and the arena to the JSON of the last graph that the program was assembled from.
void add_program(Json& graph, const CompiledProgram& program, const QueuePlan& queues,
                 const DeviceProfile& device);

/// Where the dump keeps a kernel's source, relative to its folder.
std::string source_file_of(const KernelCode& kernel);

}  // namespace clarion
