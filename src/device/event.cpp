#include "device/event.hpp"

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "device/calls.hpp"
#include "device/device.hpp"

#include <future>

namespace clarion {
namespace {

double time_of(const cl::Event& event, cl_profiling_info moment) {
    // A double cannot hold the nanoseconds of a clock that started in 1970, as NVIDIA's does.
    constexpr cl_ulong period = cl_ulong{1} << 52;
    cl_ulong nanoseconds = 0;
    check(event.getProfilingInfo(moment, &nanoseconds), "answer a query");
    return static_cast<double>(nanoseconds % period) * 1e-9;
}

}  // namespace

DeviceEvent DeviceEvent::for_user(const Device& device) {
    return DeviceEvent(create<cl::UserEvent>("create an event", use(device.shared_context())), true);
}

void DeviceEvent::wait() const {
    if (is_open_ended_ && can_be_interrupted() && !has_ended()) return wait_asleep();
    check(use(handle_).wait(), "finish its work");
}

void DeviceEvent::wait_asleep() const {
    // An application's own command may not have been submitted yet.
    if (auto* const queue = query<cl_command_queue>(use(handle_), CL_EVENT_COMMAND_QUEUE);
        queue && !has_ended())
        check(clFlush(queue), "start its work");
    const auto ended = std::make_shared<std::promise<void>>();
    const std::future<void> end = ended->get_future();
    on_complete([ended](bool) { ended->set_value(); });
    while (end.wait_for(interrupt_period) == std::future_status::timeout && !has_ended()) check_interrupt();
    check(handle_->wait(), "finish its work");
}

void DeviceEvent::wait_quietly() const noexcept {
    if (!is_forked()) handle_->wait();
}

bool DeviceEvent::is_complete() const {
    const cl_int status = query<CL_EVENT_COMMAND_EXECUTION_STATUS>(use(handle_));
    if (status < 0) check(status, "finish its work");
    return status == CL_COMPLETE;
}

bool DeviceEvent::has_ended() const noexcept {
    cl_int status = CL_QUEUED;
    if (!is_forked()) handle_->getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &status);
    return status <= CL_COMPLETE;
}

void DeviceEvent::on_complete(std::function<void(bool)> callback) const {
    using Task = std::packaged_task<void(bool)>;
    const auto run = [](cl_event, cl_int status, void* task) {
        (*std::unique_ptr<Task>(static_cast<Task*>(task)))(status == CL_COMPLETE);
    };
    cl::Event& event = use(handle_);
    auto* const task = new Task(std::move(callback));
    const cl_int status = event.setCallback(CL_COMPLETE, run, task);
    if (status != CL_SUCCESS) delete task;
    check(status, "set a callback");
}

void DeviceEvent::signal() const {
    require(query<CL_EVENT_COMMAND_TYPE>(use(handle_)) == CL_COMMAND_USER,
            "only a user event can be signalled");
    require(!is_complete(), "the event has been signalled already");
    check(clSetUserEventStatus(get(), CL_COMPLETE), "signal an event");
}

bool DeviceEvent::belongs_to(const Device& device) const {
    return query<cl_context>(use(handle_), CL_EVENT_CONTEXT) == device.context();
}

double DeviceEvent::start_time() const { return time_of(use(handle_), CL_PROFILING_COMMAND_START); }

double DeviceEvent::end_time() const { return time_of(use(handle_), CL_PROFILING_COMMAND_END); }

cl_event DeviceEvent::get() const { return use(handle_).get(); }

}  // namespace clarion
