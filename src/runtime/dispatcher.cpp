#include "runtime/dispatcher.hpp"

#include <clarion/error.hpp>

namespace clarion {

Dispatcher::Dispatcher(const Device& device, const QueuePlan& plan, const Queue& home)
    : plan_(plan),
      home_(home),
      queues_{plan.mode == QueueMode::multi ? home : Queue::out_of_order(device)},
      first_other_(plan.mode == QueueMode::multi ? 1 : 0),
      events_(plan.entries.size()) {
    while (queues_.size() < plan.queue_count) queues_.emplace_back(device);
}

void Dispatcher::enqueue(const std::vector<PrimitiveInstance>& instances) {
    if (first_other_ < queues_.size()) {
        const std::vector start{home_.mark()};
        home_.flush();
        for (const Queue& queue : std::span(queues_).subspan(first_other_)) queue.wait_for(start);
    }
    try {
        launch_all(instances);
    } catch (const Error&) {
        join();  // What was enqueued must still end before the next run starts.
        throw;
    }
    join();
}

void Dispatcher::launch_all(const std::vector<PrimitiveInstance>& instances) {
    for (std::size_t step = 0; step < instances.size(); ++step) {
        const QueuePlan::Entry& entry = plan_.entries[step];
        waits_.clear();
        for (const std::size_t earlier : entry.waits) waits_.push_back(events_[earlier]->get());
        if (entry.is_awaited)
            events_[step] = instances[step].enqueue_with_event(queues_[entry.queue], waits_);
        else
            instances[step].enqueue(queues_[entry.queue], waits_);
    }
}

void Dispatcher::join() {
    std::vector<DeviceEvent> ends;
    for (const Queue& queue : std::span(queues_).subspan(first_other_)) {
        ends.push_back(queue.mark());
        queue.flush();
    }
    home_.wait_for(ends);
}

}  // namespace clarion
