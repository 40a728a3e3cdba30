#include "kernel_selector/selector.hpp"
#include "runtime/fallback.hpp"

namespace clarion {

std::vector<std::string> optimization_names() { return list_optimizations(); }
std::vector<std::string> kernel_names() { return candidate_names(); }

Program::Program(const Engine& engine, const Topology& topology, const CompileOptions& options) {
    impl_ = build_program(engine.impl(), topology, options);
}

const std::vector<Port>& Program::inputs() const { return impl_->compiled.inputs; }
const std::vector<Port>& Program::outputs() const { return impl_->compiled.outputs; }
std::vector<NodeInfo> Program::nodes() const { return impl_->compiled.nodes; }
std::size_t Program::launch_count() const { return impl_->compiled.steps.size(); }

}  // namespace clarion
