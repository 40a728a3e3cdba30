#include "device/compiler_probe.hpp"

#include "device/calls.hpp"

#include <array>
#include <map>
#include <mutex>

namespace clarion {
namespace {

constexpr const char* source = R"(
typedef struct { int offset; } Row;

Row locate_row(int row) {
    const Row located = {3 * row};
    return located;
}

kernel void probe(global int* offsets) {
    Row rows[5];
    for (int i = 0; i < 5; ++i) rows[i] = locate_row(i);
    for (int i = 0; i < 5; ++i) offsets[i] = rows[i].offset;
})";

/// A call that fails leaves the results wrong, so none is checked.
bool passes(const cl::Device& device) {
    std::array<cl_int, 5> offsets{};
    const cl::Context context(device);
    const cl::CommandQueue queue(context, device);
    const cl::Buffer results(context, CL_MEM_WRITE_ONLY, sizeof offsets);
    const cl::Program program(context, source);
    program.build(device);
    cl::Kernel kernel(program, "probe");
    kernel.setArg(0, results);
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1));
    queue.enqueueReadBuffer(results, CL_TRUE, 0, sizeof offsets, offsets.data());
    return offsets == std::array{0, 3, 6, 9, 12};
}

}  // namespace

bool returns_structs_rightly(cl_device_id device) {
    static std::mutex mutex;
    static std::map<cl_device_id, bool> answers;
    const std::scoped_lock lock(mutex);
    if (!answers.contains(device)) answers[device] = passes(device_of(device));
    return answers[device];
}

}  // namespace clarion
