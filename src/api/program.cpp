#include "api/program.hpp"

#include "core/topology.hpp"
#include "inspect/trace.hpp"
#include "kernel_selector/selector.hpp"
#include "runtime/fallback.hpp"
#include "runtime/segments.hpp"
#include "runtime/settled_sizes.hpp"

namespace clarion {
namespace {

std::vector<const Program::Impl*> segments_of(const Program::Impl& last) {
    std::vector<const Program::Impl*> segments;
    if (last.earlier)
        for (const auto& program : last.earlier->programs) segments.push_back(program.get());
    segments.push_back(&last);
    return segments;
}

std::shared_ptr<const Program::Impl> build_segments(const std::shared_ptr<Engine::Impl>& engine,
                                                    const Topology& topology, CompileOptions options,
                                                    Weights held) {
    if (const auto& warn = engine->options.on_warning)
        for (const std::string& warning : topology.impl().warnings) warn(warning);
    if (trace_level_from_environment() > 0) options.disabled_optimizations.insert("chain");
    const auto weights = std::make_shared<Weights>(std::move(held));
    std::optional<Segmentation> cut = settle_and_cut(engine, topology, options);
    if (!cut) return build_program(engine, topology, options, weights);

    const auto last = build_program(engine, cut->last.topology, cut->last.options, weights);
    const auto inputs = last->compiled.inputs.begin();
    EarlierSegments earlier{.declared_inputs = cut->inputs,
                            .inputs = {inputs, inputs + std::ssize(cut->inputs)},
                            .pinned = cut->pinned,
                            .script = std::move(cut->script)};
    for (const Segment& segment : cut->earlier)
        earlier.programs.push_back(build_program(engine, segment.topology, segment.options, weights));
    last->earlier = std::make_shared<const EarlierSegments>(std::move(earlier));
    return last;
}

}  // namespace

std::vector<std::string> optimization_names() { return list_optimizations(); }
std::vector<std::string> kernel_names() { return candidate_names(); }

Program::Program(const Engine& engine, const Topology& topology, const CompileOptions& options)
    : impl_(build_segments(engine.impl(), topology, options, {})) {}

Program compile_beside(const Program& other, const Topology& topology, const CompileOptions& options) {
    return Program(build_segments(other.impl()->engine, topology, options, *other.impl()->weights));
}

const std::vector<Port>& Program::inputs() const {
    return impl_->earlier ? impl_->earlier->inputs : impl_->compiled.inputs;
}

const std::vector<Port>& Program::outputs() const { return impl_->compiled.outputs; }

std::vector<NodeInfo> Program::nodes() const {
    std::vector<NodeInfo> nodes;
    for (const Impl* segment : segments_of(*impl_))
        nodes.insert(nodes.end(), segment->compiled.nodes.begin(), segment->compiled.nodes.end());
    return nodes;
}

std::size_t Program::launch_count() const {
    std::size_t count = 0;
    for (const Impl* segment : segments_of(*impl_)) count += segment->compiled.steps.size();
    return count;
}

bool Program::blocks() const { return impl_->earlier && !impl_->earlier->script.empty(); }

std::size_t Program::wait_for_schedules() const {
    std::size_t count = 0;
    for (const Impl* segment : segments_of(*impl_)) count += segment->pinned ? segment->pinned->wait() : 0;
    return count;
}

}  // namespace clarion
