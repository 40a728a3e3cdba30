#pragma once

#include "compiler/queue_plan.hpp"
#include "runtime/primitive_instance.hpp"

namespace clarion {

/// Spreads a run over several queues, or over an out-of-order one. To the network's own in-order queue, the
/// run looks like one command: it starts after the earlier ones, and the later ones wait for all of it.
class Dispatcher {
public:
    Dispatcher(const Device& device, const QueuePlan& plan, const Queue& home);

    void enqueue(const std::vector<PrimitiveInstance>& instances);

private:
    void launch_all(const std::vector<PrimitiveInstance>& instances);
    void join();

    const QueuePlan& plan_;
    const Queue& home_;
    /// The queues of the plan. Several in-order ones begin with `home_`.
    std::vector<Queue> queues_;
    /// The index of the first queue that is not `home_`.
    std::size_t first_other_;
    /// By step, for those that are awaited.
    std::vector<std::optional<DeviceEvent>> events_;
    std::vector<_cl_event*> waits_;
};

}  // namespace clarion
