#include "runtime/fitted_schedules.hpp"

#include "compiler/outline.hpp"
#include "core/typical_sizes.hpp"

#include <cmath>

namespace clarion {

FittedSchedules::FittedSchedules(const CompiledProgram& general) : extents_(general.extents) {
    std::erase_if(extents_, std::mem_fn(&Dimension::is_constant));
    if (!general.is_provisional) general_work_ = work_at(usual_sizes(general.outline->graph));
}

double FittedSchedules::work_at(const Bindings& bindings) const {
    const TypicalSizes sizes(bindings);
    double work = 1;
    for (const Dimension& extent : extents_) work += std::max(typical(extent), 0.0);
    return work;
}

bool FittedSchedules::lacks(double work) const { return !octaves_.contains(std::ilogb(work)); }

bool FittedSchedules::goes_before(double work, double other) const {
    if (std::ilogb(work) == std::ilogb(other)) return work > other;
    // The smallest gains most. But while there is only a provisional schedule, the largest relieves it for
    // all.
    return general_work_ || !octaves_.empty() ? work < other : work > other;
}

void FittedSchedules::claim(double work) { octaves_.emplace(std::ilogb(work), Octave{work}); }

void FittedSchedules::adopt(double work, std::shared_ptr<const Schedule> schedule) {
    octaves_.at(std::ilogb(work)).schedule = std::move(schedule);
}

std::shared_ptr<const Schedule> FittedSchedules::nearest(const Bindings& bindings, double work) const {
    const auto distance_to = [&](double other) { return std::abs(std::log(other / work)); };
    std::shared_ptr<const Schedule> found;
    double least = general_work_ ? distance_to(*general_work_) : INFINITY;
    for (const auto& [number, octave] : octaves_) {
        const double distance = number == std::ilogb(work) ? 0 : distance_to(octave.work);
        if (!octave.schedule || distance > least || !octave.schedule->compiled.serves(bindings)) continue;
        found = octave.schedule;
        least = distance;
    }
    return found;
}

}  // namespace clarion
