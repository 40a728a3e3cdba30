#pragma once

#include <clarion/engine.hpp>
#include <clarion/topology.hpp>

namespace clarion {

/// The type of floating-point tensors inside a program. Sums are kept in f32 under each.
enum class Precision {
    model,  ///< As declared. Tensor cores may multiply f32 in parts, which keeps its range and 16 of its
            ///< bits.
    f32,    ///< With f32's own arithmetic throughout.
    f16,
    tf32,  ///< f32, but tensor cores may round the factors of a product to 11 significant bits.
    bf16,
};

/// How a network hands its launches to the device. All give the same results.
enum class QueueMode {
    in_order,      ///< One queue and no events, which costs the host least.
    multi,         ///< Several in-order queues, so that independent branches can overlap.
    out_of_order,  ///< One out-of-order queue, on which each launch waits for just those that it needs.
};

struct KernelBinaries;

struct CompileOptions {
    Precision precision = Precision::model;
    /// Gives floating-point inputs and outputs the type that `precision` names, not their declared one.
    bool convert_ports = false;
    /// Constant shapes for inputs that have symbolic ones. Pinned shapes give the fastest program.
    std::map<std::string, Shape> shapes;
    /// The names of any nodes, to be computed instead of the topology's own outputs.
    std::vector<std::string> outputs;
    /// Makes inputs into states, each of which starts as zeros and takes the value of an output in each run.
    /// The key names the input and the value the output, of the same type and a constant shape.
    std::map<std::string, std::string> states;
    QueueMode queue = QueueMode::in_order;
    /// Nodes that compute and store f32 under any precision, with whatever is fused into them.
    std::vector<std::string> kept_in_f32;

    /// Names from `optimization_names()` to switch off.
    std::set<std::string> disabled_optimizations;
    /// Names from `kernel_names()`. A node takes the first of these that accepts it, whatever the cost.
    std::vector<std::string> forced_kernels;
    /// Allows kernels that use one vendor's instructions.
    bool vendor_kernels = true;
    /// Fills memory with NaN before each run, so that a kernel that reads stale bytes shows.
    bool poison_memory = false;

    /// What a driver built for a saved program. Kernels that it holds for this device are not built again.
    std::shared_ptr<const KernelBinaries> binaries;

    /// How many sets of input shapes that keep coming back may get kernels of their own. Those are built in
    /// the background, share the weights, and serve from a later run on, whose results may round differently.
    std::int64_t pinned_shapes = 0;

    /// The options that a saved program keeps and the C API takes. Names and defaults are append-only.
    static void fields(auto& self, auto&& field) {
        field("precision", self.precision);
        field("convert_ports", self.convert_ports);
        field("shapes", self.shapes);
        field("outputs", self.outputs);
        field("states", self.states);
        field("queue", self.queue);
        field("disabled_optimizations", self.disabled_optimizations);
        field("forced_kernels", self.forced_kernels);
        field("vendor_kernels", self.vendor_kernels);
        field("poison_memory", self.poison_memory);
        field("kept_in_f32", self.kept_in_f32);
        field("pinned_shapes", self.pinned_shapes);
    }
};

CLARION_API std::vector<std::string> optimization_names();
CLARION_API std::vector<std::string> kernel_names();

/// What the compiler made of one node that runs in each `Network::execute`.
struct NodeInfo {
    std::string name;
    std::string primitive;
    /// The kernel that was selected, and the parameters that it chose.
    std::string kernel;
    std::string parameters;
    /// For each other kernel of this primitive, why it was not selected.
    std::map<std::string, std::string> declined;
    /// The other nodes of the topology whose work this one does.
    std::vector<std::string> absorbed;
};

/// A topology compiled for one engine, with its weights on the device. Thread-safe; copies refer to the same
/// program, which does not need the topology any more.
class CLARION_API Program {
public:
    Program(const Engine& engine, const Topology& topology, const CompileOptions& options = {});

    const std::vector<Port>& inputs() const;
    const std::vector<Port>& outputs() const;
    /// In processing order.
    std::vector<NodeInfo> nodes() const;
    /// The kernel launches of one run, with each branch and each loop's body counted once.
    std::size_t launch_count() const;
    /// Whether `Network::execute` waits for the device, because the host must read a size or a condition.
    bool blocks() const;
    /// Waits for the builds that `CompileOptions::pinned_shapes` has brought about, and gives the number of
    /// pinned schedules that the program then has.
    std::size_t wait_for_schedules() const;

    struct Impl;
    explicit Program(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
    const std::shared_ptr<const Impl>& impl() const { return impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

/// Compiles a topology, and writes it with its weights, the options and the driver's binaries.
CLARION_API void save_program(const std::filesystem::path& path, const Engine& engine,
                              const Topology& topology, const CompileOptions& options = {});
/// Opens a saved program on any engine. On another device, driver or release it builds the kernels again.
CLARION_API Program load_program(const std::filesystem::path& path, const Engine& engine);
/// The same with the saved options as `adjust` leaves them.
CLARION_API Program load_program(const std::filesystem::path& path, const Engine& engine,
                                 const std::function<void(CompileOptions&)>& adjust);

/// Writes a saved program that has default options and no binaries, and so needs no device.
CLARION_API void save_topology(const std::filesystem::path& path, const Topology& topology);
/// The topology of any saved program.
CLARION_API Topology load_topology(const std::filesystem::path& path);

}  // namespace clarion
