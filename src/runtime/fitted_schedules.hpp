#pragma once

#include "runtime/schedule.hpp"

namespace clarion {

/// Schedules that keep a program's symbols, and so serve values never seen before. Each is fitted to an
/// octave of work, for which the sum of the symbolic element counts stands. Not thread-safe.
class FittedSchedules {
public:
    explicit FittedSchedules(const CompiledProgram& general);

    double work_at(const Bindings& bindings) const;
    /// True until the octave is claimed.
    bool lacks(double work) const;
    /// The order of building. Within an octave the most work goes first, and so is what it is fitted to.
    bool goes_before(double work, double other) const;
    /// An octave is claimed once, even if its schedule is never adopted.
    void claim(double work);
    void adopt(double work, std::shared_ptr<const Schedule> schedule);
    /// Null for the general schedule.
    std::shared_ptr<const Schedule> nearest(const Bindings& bindings, double work) const;

private:
    struct Octave {
        double work;
        std::shared_ptr<const Schedule> schedule;
    };

    std::vector<Dimension> extents_;
    /// The work that the general schedule is fitted to, unless it is provisional.
    std::optional<double> general_work_;
    std::map<int, Octave> octaves_;
};

}  // namespace clarion
