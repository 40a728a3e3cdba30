#include "device/event.hpp"

#include "core/errors.hpp"
#include "device/calls.hpp"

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

bool DeviceEvent::is_complete() const {
    const auto status = query<cl_int>(clGetEventInfo, get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status < 0) check(status, "finish its work");
    return status == CL_COMPLETE;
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
