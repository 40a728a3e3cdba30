#pragma once

// Checked calls of OpenCL, for this folder only.

#include "device/handles.hpp"

#include <CL/cl.h>

#include <string>
#include <string_view>
#include <vector>

namespace clarion {

/// Throws unless `status` is success. `action` completes "OpenCL failed to ...".
void check(cl_int status, std::string_view action);

/// Calls a function that returns an object and takes the address of a status last, and owns the result.
template <auto Release, typename Create, typename... Arguments>
auto create(std::string_view action, Create function, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    auto* const object = function(arguments..., &status);
    check(status, action);
    return std::shared_ptr<std::remove_pointer_t<decltype(object)>>(object, Release);
}

/// Calls a function like clGetDeviceIDs, several of which report "none" as an error.
template <typename Entry, typename List, typename... Arguments>
std::vector<Entry> list(List function, Arguments... arguments) {
    cl_uint count = 0;
    if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
    std::vector<Entry> entries(count);
    check(function(arguments..., count, entries.data(), nullptr), "make a list");
    return entries;
}

/// Maps a buffer for the host to read and write, until the last copy of the result is gone.
std::shared_ptr<std::byte> map_buffer(const QueueHandle& queue, const MemoryHandle& buffer,
                                      std::size_t bytes);

/// Calls a clGet...Info function.
template <typename Result, typename Query, typename... Arguments>
Result query(Query function, Arguments... arguments) {
    Result result{};
    if constexpr (std::is_same_v<Result, std::string>) {
        std::size_t size = 0;
        check(function(arguments..., 0, nullptr, &size), "answer a query");
        result.resize(size);
        check(function(arguments..., size, result.data(), nullptr), "answer a query");
        result.erase(result.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
    } else {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers.
        check(function(arguments..., sizeof result, &result, nullptr), "answer a query");
    }
    return result;
}

}  // namespace clarion
