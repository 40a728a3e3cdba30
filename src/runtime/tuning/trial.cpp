#include "runtime/tuning/trial.hpp"

#include "compiler/assemble.hpp"
#include "compiler/megakernel.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "kernel_selector/megakernel_source.hpp"
#include "kernel_selector/selector.hpp"
#include "kernel_selector/tool_kernels.hpp"
#include "measure/sampling.hpp"

#include <cmath>

namespace clarion {
namespace {

using Pool = Buffer::Pool;

constexpr std::int64_t tool_items = 64;
constexpr std::int64_t tool_groups = 1024;
constexpr std::int64_t stage_repeats = 32;

/// From the start of the buffer to the end of the last element.
std::int64_t reach_in_bytes(const Layout& layout) {
    std::int64_t last = layout.offset.value();
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis)
        last += std::max<std::int64_t>((layout.shape[axis].value() - 1) * layout.strides[axis].value(), 0);
    return (last + 1) * size_of(layout.element);
}

}  // namespace

Trial::Trial(const Problem& problem, const KernelPlan& plan) {
    const Reference output = program.add_buffer({Pool::output, reach_in_bytes(problem.output)});
    std::vector<Reference> inputs;
    for (std::size_t index = 0; index < problem.inputs.size(); ++index) {
        inputs.push_back(program.add_buffer({Pool::input, 0, index}));
        if (plan.inputs[index] == problem.inputs[index]) continue;
        const bool is_packed = problem.packable[index];
        const Problem copy{.operation = copy_of(problem.inputs[index].element),
                           .inputs = {problem.inputs[index]},
                           .packable = {false},
                           .output = plan.inputs[index],
                           .device = problem.device,
                           .specialize = !is_packed};
        const Reference reordered = program.add_buffer({Pool::weights, copy.output.bytes()});
        const SelectedKernel copying{std::make_shared<Problem>(copy),
                                     select_kernel(copy, {}).offers.front().offer.plan()};
        (is_packed ? program.preparation.steps : program.steps)
            .push_back(program.make_step(copying, {inputs.back()}, {reordered}, is_packed));
        inputs.back() = reordered;
    }
    if (problem.in_megakernel && can_be_stage(plan, problem.device) && program.steps.empty())
        repeats = stage_repeats;
    program.steps.insert(
        program.steps.end(), repeats,
        program.make_step({std::make_shared<Problem>(problem), plan}, inputs, {output}, false));
    form_megakernels(program, problem.device);
    write_kernels(program);
}

TestBench::TestBench(const Device& device, const std::vector<BuiltKernel>& tools, const Problem& problem)
    : device_(device), tools_(tools), problem_(problem), queue_(device, Queue::Profiling::on) {
    for (const Layout& input : problem.inputs) {
        inputs_.push_back(zeros(reach_in_bytes(input)));
        if (is_checkable(input.element))
            queue_.launch(tool_for(0, inputs_.back(), input.element), tool_groups);
    }
}

std::optional<double> TestBench::run(const Trial& trial, const std::vector<BuiltKernel>& kernels) {
    const std::vector<Location> locations = map(trial.program.buffers, [&](const Buffer& buffer) {
        return Location{buffer.pool == Pool::input ? inputs_[buffer.port] : zeros(buffer.bytes.value())};
    });
    const auto instantiate = [&](const Step& step) {
        PrimitiveInstance instance(step, kernels[step.kernel]);
        instance.bind_shapes({});
        instance.bind_memory(locations);
        return instance;
    };
    for (const Step& step : trial.program.preparation.steps) instantiate(step).enqueue(queue_);
    const std::vector<PrimitiveInstance> instances = map(trial.program.steps, instantiate);
    // By the device's clock, since many kernels are shorter than the host's time for a launch.
    const auto time_run = [&] {
        const auto events =
            map(instances, [&](const PrimitiveInstance& each) { return each.enqueue_with_event(queue_); });
        queue_.finish();
        double seconds = 0;
        for (const DeviceEvent& event : events) seconds += event.end_time() - event.start_time();
        return seconds;
    };

    time_run();
    const DeviceBuffer& output = locations.front().memory;
    if (!reference_.handle) reference_ = output;
    if (!matches_reference(output)) return {};
    const StoppingRules rules{
        .min_samples = 5, .min_seconds = 5e-4, .max_noise = INFINITY, .timeout_seconds = 0.1};
    return measure(time_run, rules).samples.median() / static_cast<double>(trial.repeats);
}

DeviceBuffer TestBench::zeros(std::int64_t bytes) const {
    DeviceBuffer buffer = device_.allocate(bytes);
    queue_.fill(buffer, std::byte{0});
    return buffer;
}

Kernel TestBench::tool_for(std::size_t tool, const DeviceBuffer& tensor, ElementType element) const {
    Kernel kernel(tools_[tool]);
    kernel.set_buffer(0, tensor);
    kernel.set_number(1, tensor.bytes / size_of(element));
    kernel.set_number(2, size_of(element));
    return kernel;
}

bool TestBench::matches_reference(const DeviceBuffer& output) const {
    std::vector<std::array<float, 2>> shares(tool_items * tool_groups);
    const DeviceBuffer on_device = device_.allocate(std::span(shares).size_bytes());
    Kernel compare = tool_for(1, output, problem_.output.element);
    compare.set_buffer(3, reference_);
    compare.set_buffer(4, on_device);
    queue_.launch(compare, tool_groups);
    queue_.read(on_device, 0, std::as_writable_bytes(std::span(shares)));

    double error = 0;
    double size = 0;
    for (const auto [squared_error, squared_size] : shares) {
        error += squared_error;
        size += squared_size;
    }
    const bool is_rounded = problem_.output.element == ElementType::f16 || is_byte(problem_.output.element) ||
                            problem_.operation.precision == ElementType::f16 ||
                            problem_.operation.products == Products::tf32;
    return std::sqrt(error) <= (is_rounded                                       ? 2e-3
                                : problem_.operation.products == Products::split ? 5e-5
                                                                                 : 2e-5) *
                                   std::sqrt(size);
}

bool is_checkable(ElementType element) {
    return element == ElementType::f32 || element == ElementType::f16 || is_byte(element);
}

std::vector<KernelCode> tuning_tools() { return tuning_kernels(tool_items); }

}  // namespace clarion
