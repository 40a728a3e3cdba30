#pragma once

// EPContext nodes, which stand for a partition in a compiled model. Each holds a saved program, or names one.

#include "formats/saved_program.hpp"
#include "ort_plugin/boundary.hpp"

namespace clarion::ort {

/// ONNX Runtime's own session options for compiled models.
struct ContextOptions {
    bool is_enabled = false;
    bool embeds = false;
    /// Of the compiled model, or empty.
    std::filesystem::path path;
};

/// True for one that this provider has made.
bool is_context_node(Ort::ConstNode node);
SavedProgram read_context_node(Ort::ConstGraph graph, const ContextOptions& options);
/// Unless the program is embedded, this writes it beside the compiled model.
Ort::Node make_context_node(Ort::ConstGraph graph, Ort::ConstNode fused, const SavedProgram& program,
                            const ContextOptions& options);

}  // namespace clarion::ort
