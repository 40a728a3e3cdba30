#include "device/device.hpp"

#include "core/errors.hpp"
#include "device/calls.hpp"

#include <mutex>

namespace clarion {

struct Device::Accounts {
    void add_bytes(std::int64_t bytes) {
        const std::scoped_lock lock(mutex);
        totals.allocated_bytes += bytes;
        totals.peak_bytes = std::max(totals.peak_bytes, totals.allocated_bytes);
    }

    std::mutex mutex;
    EngineStatistics totals;
};

Device::Device(FoundDevice found)
    : found_(std::move(found)),
      context_(create<clReleaseContext>("create a context", clCreateContext, nullptr, 1, &found_.id, nullptr,
                                        nullptr)),
      accounts_(std::make_shared<Accounts>()) {}

DeviceBuffer Device::allocate(std::int64_t bytes) const {
    if (bytes > facts().max_allocation)
        fail(ErrorCode::out_of_memory, "{} bytes are needed in one piece, but {} allocates at most {}", bytes,
             info().name, facts().max_allocation);
    cl_int status = CL_SUCCESS;
    cl_mem memory =
        clCreateBuffer(context(), CL_MEM_READ_WRITE, std::max<std::int64_t>(bytes, 1), nullptr, &status);
    check(status, "allocate a buffer");
    accounts_->add_bytes(bytes);
    const auto release = [accounts = accounts_, bytes](cl_mem released) {
        clReleaseMemObject(released);
        accounts->add_bytes(-bytes);
    };
    return {MemoryHandle(memory, release), bytes};
}

EngineStatistics Device::statistics() const {
    const std::scoped_lock lock(accounts_->mutex);
    return accounts_->totals;
}

void Device::count_build() const {
    const std::scoped_lock lock(accounts_->mutex);
    ++accounts_->totals.builds;
}

}  // namespace clarion
