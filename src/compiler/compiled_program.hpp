#pragma once

// What the compiler hands to the runtime: plain data that refers to no device.

#include "compiler/outline.hpp"
#include "compiler/weights.hpp"
#include "core/kernel_code.hpp"

namespace clarion {

struct Buffer {
    enum class Pool {
        input,     ///< The caller's memory for input number `port`.
        output,    ///< Output number `port`, row-major.
        weights,   ///< Block number `port` of the model's weights, with the bytes that the preparation adds.
        staging,   ///< Needed during the preparation only, and zeroed before it.
        counters,  ///< Each network's own, zeroed once.
        arena,     ///< Placed by each network when shapes are bound.
    };

    Pool pool = Pool::arena;
    Dimension bytes;
    std::size_t port = 0;
};

/// A place in one of a program's buffers.
struct Reference {
    std::size_t buffer = 0;
    std::int64_t offset = 0;

    bool operator==(const Reference&) const = default;
};

/// One kernel launch.
struct Step {
    /// The `Node::id` of the node that it runs, or of each node in a megakernel.
    std::vector<std::size_t> nodes;
    SelectedKernel selected;
    /// An index into `CompiledProgram::kernels`.
    std::size_t kernel = 0;
    /// One for each pointer of the plan's source.
    std::vector<Reference> pointers;
    /// Where the first output lies, in the layout of the problem.
    Reference output;
};

/// A constant, which goes to the device just before the step of the preparation that first needs it.
struct Upload {
    Tensor value;
    Reference place;
    std::size_t before_step = 0;
};

struct Preparation {
    /// In the order of their steps.
    std::vector<Upload> uploads;
    std::vector<Step> steps;
};

struct CompiledProgram {
    std::vector<Port> inputs;
    /// False for an input that gives neither values nor sizes, and may stay unset.
    std::vector<bool> needs_input;
    std::vector<Port> outputs;
    std::vector<Guard> guards;
    /// The distinct element counts of all tensors, which decide the width of indices.
    std::vector<Dimension> extents;

    std::vector<Buffer> buffers;
    /// Whether buffers of the arena may share bytes.
    bool reuses_memory = true;
    /// Its kernels were chosen to build soon, and any other schedule is faster.
    bool is_provisional = false;
    /// Distinct ones only.
    std::vector<KernelCode> kernels;
    Preparation preparation;
    /// One run, in processing order.
    std::vector<Step> steps;
    /// What those steps run: one node each, or several in a megakernel.
    std::vector<NodeInfo> nodes;
    /// A 32-bit word among the counters, which a kernel sets when a wait inside it has timed out.
    std::optional<Reference> fault;
    /// What the preparation adds to the model's weights.
    decltype(WeightIndex::entries) weights;
    /// Null if all sizes are constant.
    std::shared_ptr<const Outline> outline;

    /// True if all guards hold for these values.
    bool serves(const Bindings& bindings) const;

    Reference add_buffer(const Buffer& buffer);
    Reference add_counters(std::int64_t count);
    /// Adds the word on first use.
    Reference fault_flag();
    /// Also adds whatever memory of its own the plan needs.
    Step make_step(const SelectedKernel& selected, const std::vector<Reference>& reads,
                   const std::vector<Reference>& writes, bool is_preparation);
};

}  // namespace clarion
