#pragma once

// The Khronos C++ headers and checked calls through them, for the sources of this folder only.

#include "device/fork.hpp"
#include "device/memory.hpp"

// Their classes then make the calls of OpenCL 1.2, and do not retain an older device, which is only listed.
// SVM came later, and goes through the C API.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 110
#include <CL/opencl.hpp>

#include <string_view>

namespace clarion {

/// Throws unless `status` is success. `action` completes "OpenCL failed to ...".
void check(cl_int status, std::string_view action);

/// Makes a handle of an object.
template <typename Object>
std::shared_ptr<Object> own(Object object) {
    struct Owned : Object {
        explicit Owned(Object&& given) : Object(std::move(given)) {}
        ~Owned() {
            if (is_forked()) (*this)() = nullptr;
        }
    };
    return std::make_shared<Owned>(std::move(object));
}

/// The object of a handle, for a call of the driver.
template <typename Object>
Object& use(const std::shared_ptr<Object>& handle) {
    require_unforked();
    return *handle;
}

/// Calls a constructor that takes the address of a status last.
template <typename Object, typename... Arguments>
std::shared_ptr<Object> create(std::string_view action, const Arguments&... arguments) {
    cl_int status = CL_SUCCESS;
    Object object(arguments..., &status);
    check(status, action);
    return own(std::move(object));
}

/// An object's answer, in the type that the headers know for the question.
template <cl_int Name, typename Object>
auto query(const Object& object) {
    cl_int status = CL_SUCCESS;
    auto answer = object.template getInfo<Name>(&status);
    check(status, "answer a query");
    if constexpr (std::is_same_v<decltype(answer), std::string>)
        answer.erase(answer.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
    return answer;
}

/// The same for a vendor's question, or for an object that need not be retained.
template <typename Answer, typename Object>
Answer query(const Object& object, cl_uint name) {
    Answer answer{};
    check(object.getInfo(name, &answer), "answer a query");
    return answer;
}

inline cl::Device device_of(cl_device_id id) {
    require_unforked();
    return cl::Device(id, true);
}

inline DeviceBuffer memory_of(const BufferHandle& buffer, std::int64_t bytes) {
    return {.handle = {buffer, buffer->get()}, .bytes = bytes, .wrapper = buffer.get()};
}

/// Maps a buffer for the host to read and write, until the last copy of the result is gone.
std::shared_ptr<std::byte> map_buffer(const QueueHandle& queue, const BufferHandle& buffer,
                                      std::size_t bytes);

}  // namespace clarion
