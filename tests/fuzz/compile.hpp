#pragma once

#include "compiler/compiler.hpp"
#include "compiler/queue_plan.hpp"
#include "compiler/segments.hpp"

namespace clarion::testing {

/// All that making a program does without a device.
inline void compile_segments(const Topology& topology, const CompileOptions& options,
                             const DeviceProfile& device) {
    Segmentation cut =
        cut_into_segments(topology, options).value_or(Segmentation{.last = {topology, options}});
    cut.earlier.push_back(cut.last);
    for (const Segment& segment : cut.earlier)
        plan_queues(compile(segment.topology, {device}, segment.options), segment.options);
}

}  // namespace clarion::testing
