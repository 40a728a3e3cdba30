#include "device/event.hpp"

#include "core/errors.hpp"
#include "device/calls.hpp"
#include "device/device.hpp"

#include <future>

namespace clarion {
namespace {

double time_of(cl_event event, cl_profiling_info moment) {
    // A double cannot hold the nanoseconds of a clock that started in 1970, as NVIDIA's does.
    constexpr cl_ulong period = cl_ulong{1} << 52;
    return static_cast<double>(query<cl_ulong>(clGetEventProfilingInfo, event, moment) % period) * 1e-9;
}

}  // namespace

DeviceEvent DeviceEvent::for_user(const Device& device) {
    return DeviceEvent(create<clReleaseEvent>("create an event", clCreateUserEvent, device.context()));
}

void DeviceEvent::wait() const {
    cl_event event = get();
    check(clWaitForEvents(1, &event), "finish its work");
}

void DeviceEvent::wait_asleep() const {
    // An application's own command may not have been submitted yet.
    if (auto* const queue = query<cl_command_queue>(clGetEventInfo, get(), CL_EVENT_COMMAND_QUEUE);
        queue && !has_ended())
        check(clFlush(queue), "start its work");
    const auto ended = std::make_shared<std::promise<void>>();
    const std::future<void> end = ended->get_future();
    on_complete([ended](bool) { ended->set_value(); });
    end.wait();
    wait();
}

bool DeviceEvent::is_complete() const {
    const auto status = query<cl_int>(clGetEventInfo, get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status < 0) check(status, "finish its work");
    return status == CL_COMPLETE;
}

bool DeviceEvent::has_ended() const noexcept {
    cl_int status = CL_QUEUED;
    clGetEventInfo(get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status <= CL_COMPLETE;
}

void DeviceEvent::on_complete(std::function<void(bool)> callback) const {
    using Task = std::packaged_task<void(bool)>;
    const auto run = [](cl_event, cl_int status, void* task) {
        (*std::unique_ptr<Task>(static_cast<Task*>(task)))(status == CL_COMPLETE);
    };
    auto* const task = new Task(std::move(callback));
    const cl_int status = clSetEventCallback(get(), CL_COMPLETE, run, task);
    if (status != CL_SUCCESS) delete task;
    check(status, "set a callback");
}

void DeviceEvent::signal() const {
    require(query<cl_command_type>(clGetEventInfo, get(), CL_EVENT_COMMAND_TYPE) == CL_COMMAND_USER,
            "only a user event can be signalled");
    require(!is_complete(), "the event has been signalled already");
    check(clSetUserEventStatus(get(), CL_COMPLETE), "signal an event");
}

bool DeviceEvent::belongs_to(const Device& device) const {
    return query<cl_context>(clGetEventInfo, get(), CL_EVENT_CONTEXT) == device.context();
}

double DeviceEvent::start_time() const { return time_of(get(), CL_PROFILING_COMMAND_START); }

double DeviceEvent::end_time() const { return time_of(get(), CL_PROFILING_COMMAND_END); }

}  // namespace clarion
