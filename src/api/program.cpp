#include "runtime/program.hpp"

#include "kernel_selector/selector.hpp"

namespace clarion {

std::vector<std::string> optimization_names() { return list_optimizations(); }
std::vector<std::string> kernel_names() { return candidate_names(); }

Program::Program(const Engine& engine, const Topology& topology, const CompileOptions& options) {
    const Target target = target_of(engine.impl(), options);
    impl_ = std::make_shared<Impl>(engine.impl(), target.device, compile(topology, target, options), options);
}

const std::vector<Port>& Program::inputs() const { return impl_->compiled.inputs; }
const std::vector<Port>& Program::outputs() const { return impl_->compiled.outputs; }
std::vector<NodeInfo> Program::nodes() const { return impl_->compiled.nodes; }
std::size_t Program::launch_count() const { return impl_->compiled.steps.size(); }

}  // namespace clarion
