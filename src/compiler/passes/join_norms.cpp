#include "compiler/passes/join_layers.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/interrupt.hpp"
#include "kernel_selector/kernel_builder.hpp"

#include <algorithm>
#include <cmath>

namespace clarion {
namespace {

/// Joined, the error grows with the rows' mean as that of rounding the rows does. So it takes only rows that
/// a kernel has rounded: a caller's may be exact, and those in f32 may be too large for halves.
bool may_join(const Node& node) {
    if (!node.is<Normalize>() || node.is_constant || node.operation.epilogue.size() > 1) return false;
    const Result& rows = *node.inputs[0];
    return is_half(rows.layout.element) && rows.layout.element == node.output().layout.element &&
           !origin_of(&rows)->producer->is<Input>();
}

/// The matmuls that could take the norm's input instead of its result.
std::vector<Node*> takers_of(const Result& normalised) {
    std::vector<Node*> takers;
    for (Node* user : normalised.users)
        if (user->operation.has_centered_weights && !user->operation.prologue && user->layers.empty() &&
            user->inputs[0] == &normalised && std::ranges::count(user->inputs, &normalised) == 1)
            takers.push_back(user);
    return takers;
}

Prologue prologue_of(const Node& norm) { return {.epsilon = norm.as<Normalize>()->epsilon, .centers = true}; }

/// The time that joining spares. A norm that others read stays, but as a stage it runs beside the matmuls.
double gain_of(KernelChooser& chooser, const Node& norm, const std::vector<Node*>& takers) {
    const Problem alone = chooser.problem_of(norm);
    const bool stays = norm.output().users.size() + norm.output().output_uses > takers.size();
    double gain = !stays || chooser.placed(alone).in_megakernel ? chooser.seconds_in_run(alone) : 0;
    for (const Node* taker : takers) {
        const Problem apart = chooser.problem_of(*taker);
        Problem joined = apart;
        joined.inputs[0] = alone.inputs[0];
        joined.operation.prologue = prologue_of(norm);
        if (chooser.is_forced(joined)) {
            gain = INFINITY;
            continue;
        }
        const double seconds = chooser.seconds_in_run(joined);
        if (std::isinf(seconds) || chooser.is_forced(apart) || chooser.is_forced(alone)) return 0;
        gain += chooser.seconds_in_run(apart) - seconds;
    }
    return gain;
}

}  // namespace

void join_norms(Graph& graph, KernelChooser& chooser) {
    graph.for_each([&](const Node& norm) {
        if (!may_join(norm)) return;
        check_interrupt();
        const std::vector<Node*> takers = takers_of(norm.output());
        if (takers.empty() || gain_of(chooser, norm, takers) <= 0) return;
        // The last of these may remove the norm.
        for (Node* taker : takers) {
            taker->operation.prologue = prologue_of(norm);
            taker->absorb_name(norm);
            graph.set_input(*taker, 0, *norm.inputs[0]);
        }
    });
}

}  // namespace clarion
