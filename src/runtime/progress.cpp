#include "runtime/progress.hpp"

#include "core/errors.hpp"

namespace clarion {
namespace {

/// The least part of a run that is worth an event and a report.
constexpr double shortest_stretch = 0.02;

/// For each instance, the part of all work that is done when it ends.
std::vector<double> fractions_done(const std::vector<PrimitiveInstance>& instances,
                                   const Bindings& bindings) {
    std::vector<double> fractions;
    double total = 0;
    for (const PrimitiveInstance& instance : instances) {
        const SelectedKernel& selected = instance.step().selected;
        // Copies have no arithmetic, so each byte that is written counts as an operation too.
        const Dimension work = selected.plan.operations + byte_count(selected.problem->output.type()) + 1;
        fractions.push_back(total += static_cast<double>(work.substitute(bindings).value()));
    }
    for (double& fraction : fractions) fraction /= total;
    return fractions;
}

void report(const Progress& progress, double fraction) {
    if (!progress(fraction)) fail(ErrorCode::cancelled, "the run was cancelled");
}

}  // namespace

void run_with_progress(const std::vector<PrimitiveInstance>& instances, const Bindings& bindings,
                       const Queue& queue, const Progress& progress) try {
    const std::vector<double> fractions = fractions_done(instances, bindings);
    // The device works on one stretch while the host waits for the one before.
    std::optional<DeviceEvent> previous;
    double done_with_previous = 0;
    for (std::size_t index = 0; index < instances.size(); ++index) {
        if (fractions[index] < done_with_previous + shortest_stretch || index + 1 == instances.size()) {
            instances[index].enqueue(queue);
            continue;
        }
        const DeviceEvent end = instances[index].enqueue_with_event(queue);
        queue.flush();
        if (previous) previous->wait();
        report(progress, done_with_previous);
        previous = end;
        done_with_previous = fractions[index];
    }
    if (previous) previous->wait();
    report(progress, done_with_previous);
    queue.finish();
} catch (...) {
    queue.finish();
    throw;
}

}  // namespace clarion
