#include "compiler/compiler.hpp"

#include "compiler/assemble.hpp"
#include "compiler/megakernel.hpp"
#include "compiler/passes/passes.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/typical_sizes.hpp"
#include "core/utility.hpp"
#include "kernel_selector/selector.hpp"

#include <array>

namespace clarion {
namespace {

struct Pass {
    std::string_view name;
    void (*run)(Compilation&);
    /// The switch that turns the pass off or, if it has another name, the optional part of its work.
    std::string_view optimization;
};

// clang-format off
constexpr auto building = std::to_array<Pass>({
    {"build",            build,             "trim"},
});

/// These decide what is computed, and so what the weights are. They run once for a program.
constexpr auto rewriting = std::to_array<Pass>({
    {"lower",            lower},
    {"merge_duplicates", merge_duplicates,  "merge_duplicates"},
    {"sink_broadcasts",  sink_broadcasts,   "sink_broadcasts"},
    {"fold_constants",   fold_constants,    "fold_constants"},
    {"raise",            raise,             "raise"},
    {"fold_quantization", fold_quantization, "fold_quantization"},
    {"hoist_slices",     hoist_slices,      "hoist_slices"},
    {"fold_layer_norm",  fold_layer_norm,   "fold_layer_norm"},
    {"merge_matmuls",    merge_matmuls,     "merge_matmuls"},
    {"fold_padding",     fold_padding,      "fold_padding"},
    {"fold_batch_norm",  fold_batch_norm,   "fold_batch_norm"},
    {"merge_branches",   merge_branches,    "merge_branches"},
    {"spell_attention",  spell_attention,   "spell_attention"},
    {"broadcast_factors", broadcast_factors, "broadcast_factors"},
    {"spell_products",   spell_products,    "spell_products"},
    {"fit_tensor_cores", fit_tensor_cores,  "fit_tensor_cores"},
    {"spread_norms",     spread_image_norms, "spread_norms"},
    {"spread_lines",     spread_lines,      "spread_lines"},
    {"fold_phases",      fold_phases,       "fold_phases"},
    {"hoist_pointwise",  hoist_pointwise,   "hoist_pointwise"},
    {"merge_reshapes",   merge_reshapes,    "merge_reshapes"},
    {"fold_upsampling",  fold_upsampling,   "fold_upsampling"},
    {"nest_concats",     nest_concats,      "nest_concats"},
    {"align_channels",   align_channels,    "align_channels"},
    {"fuse_prologues",   fuse_prologues,    "fuse_prologues"},
    {"form_expressions", form_expressions},
    {"fuse",             fuse,              "fuse"},
    {"fuse_gates",       fuse_gates,        "fuse_gates"},
    {"assign_precision", assign_precision},
});

/// These decide where and how, and run again for each schedule.
constexpr auto scheduling = std::to_array<Pass>({
    {"choose_layouts",   choose_layouts,    "choose_layouts"},
    {"lay_out_memory",   lay_out_memory,    "views"},
    {"select_kernels",   select_kernels,    "pack_weights"},
    {"order",            order_nodes,       "order"},
    {"alternate",        alternate_directions, "alternate"},
});
// clang-format on

/// These act while kernels are selected, or after the graph has become a list of steps.
constexpr std::array late_optimizations{"join_layers", "map_masks", "reuse_memory", "chain", "single_item"};

void check_names(const CompileOptions& options) {
    const std::vector<std::string> optimizations = list_optimizations();
    for (const std::string& name : options.disabled_optimizations)
        require(contains(optimizations, name), "no optimization is named '{}'; there are {}", name,
                join(optimizations));
    const std::vector<std::string> kernels = candidate_names();
    for (const std::string& label : options.forced_kernels)
        require(contains(kernels, label.substr(0, label.find(' '))), "no kernel is named '{}'; there are {}",
                label, join(kernels));
}

void run_passes(std::span<const Pass> passes, Compilation& compilation, const PassObserver& observer) {
    for (const Pass& pass : passes) {
        if (pass.optimization == pass.name && !compilation.is_on(std::string(pass.name))) continue;
        check_interrupt();
        pass.run(compilation);
        if (observer) observer(pass.name, compilation.graph);
    }
}

CompiledProgram schedule(Compilation& compilation, const PassObserver& observer) {
    run_passes(scheduling, compilation, observer);
    CompiledProgram program = assemble(compilation.graph, compilation.target);
    program.reuses_memory = compilation.is_on("reuse_memory");
    program.is_provisional = compilation.is_provisional;
    form_megakernels(program, compilation.target.device, compilation.is_general);
    write_kernels(program);
    return program;
}

CompiledProgram schedule_again(Graph graph, const Target& target, const CompileOptions& options) {
    const Topology unused;
    Compilation compilation{unused, target, options, std::move(graph)};
    compilation.is_general = false;
    CompiledProgram program = schedule(compilation, {});
    if (!program.weights.empty())
        fail(ErrorCode::unsupported, "its kernels need the weights in another layout");
    return program;
}

}  // namespace

CompiledProgram compile(const Topology& topology, const Target& target, const CompileOptions& options,
                        const PassObserver& observer) {
    check_names(options);
    require(options.pinned_shapes >= 0, "pinned_shapes cannot be {}", options.pinned_shapes);
    Compilation compilation{topology, target, options};
    run_passes(building, compilation, observer);
    const TypicalSizes typical_sizes(usual_sizes(compilation.graph));
    run_passes(rewriting, compilation, observer);
    write_recipes(compilation.graph);
    std::shared_ptr<const Outline> outline = outline_of(compilation.graph);
    // Only a GPU gets schedules for all shapes, and a saved program has the lasting kernels already.
    compilation.is_provisional =
        outline && options.pinned_shapes > 0 && !target.device.is_cpu && !options.binaries;
    CompiledProgram program = schedule(compilation, observer);
    program.outline = std::move(outline);
    return program;
}

CompiledProgram compile_pinned(const Outline& outline, const Bindings& bindings, const Target& target,
                               const CompileOptions& options) {
    return schedule_again(outline.pin(bindings), target, options);
}

CompiledProgram compile_fitted(const Outline& outline, const Bindings& bindings, const Target& target,
                               const CompileOptions& options) {
    const TypicalSizes typical_sizes(bindings);
    return schedule_again(outline.graph.substitute({}), target, options);
}

std::vector<std::string> list_optimizations() {
    std::vector<std::string> names;
    for (const std::span<const Pass> passes : {std::span<const Pass>(building), {rewriting}, {scheduling}})
        for (const Pass& pass : passes)
            if (!pass.optimization.empty()) names.emplace_back(pass.optimization);
    names.insert(names.end(), late_optimizations.begin(), late_optimizations.end());
    return names;
}

}  // namespace clarion
