#include "core/topology.hpp"
#include "inspect/trace.hpp"
#include "kernel_selector/selector.hpp"
#include "runtime/fallback.hpp"
#include "runtime/segments.hpp"
#include "runtime/settled_sizes.hpp"

namespace clarion {
namespace {

std::vector<const CompiledProgram*> segments_of(const Program::Impl& last) {
    std::vector<const CompiledProgram*> segments;
    if (last.earlier)
        for (const auto& program : last.earlier->programs) segments.push_back(&program->compiled);
    segments.push_back(&last.compiled);
    return segments;
}

}  // namespace

std::vector<std::string> optimization_names() { return list_optimizations(); }
std::vector<std::string> kernel_names() { return candidate_names(); }

Program::Program(const Engine& engine, const Topology& topology, const CompileOptions& options) {
    if (const auto& warn = engine.impl()->options.on_warning)
        for (const std::string& warning : topology.impl().warnings) warn(warning);
    CompileOptions chosen = options;
    if (trace_level_from_environment() > 0) chosen.disabled_optimizations.insert("chain");
    std::optional<Segmentation> cut = settle_and_cut(engine.impl(), topology, chosen);
    if (!cut) {
        impl_ = build_program(engine.impl(), topology, chosen);
        return;
    }
    const auto last = build_program(engine.impl(), cut->last.topology, cut->last.options);
    const auto inputs = last->compiled.inputs.begin();
    EarlierSegments earlier{.declared_inputs = cut->inputs,
                            .inputs = {inputs, inputs + std::ssize(cut->inputs)},
                            .pinned = cut->pinned,
                            .script = std::move(cut->script)};
    for (const Segment& segment : cut->earlier)
        earlier.programs.push_back(build_program(engine.impl(), segment.topology, segment.options));
    last->earlier = std::make_shared<const EarlierSegments>(std::move(earlier));
    impl_ = last;
}

const std::vector<Port>& Program::inputs() const {
    return impl_->earlier ? impl_->earlier->inputs : impl_->compiled.inputs;
}

const std::vector<Port>& Program::outputs() const { return impl_->compiled.outputs; }

std::vector<NodeInfo> Program::nodes() const {
    std::vector<NodeInfo> nodes;
    for (const CompiledProgram* segment : segments_of(*impl_))
        nodes.insert(nodes.end(), segment->nodes.begin(), segment->nodes.end());
    return nodes;
}

std::size_t Program::launch_count() const {
    std::size_t count = 0;
    for (const CompiledProgram* segment : segments_of(*impl_)) count += segment->steps.size();
    return count;
}

bool Program::blocks() const { return impl_->earlier && !impl_->earlier->script.empty(); }

}  // namespace clarion
