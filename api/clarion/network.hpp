#pragma once

#include <clarion/image.hpp>
#include <clarion/program.hpp>

namespace clarion {

/// A network's memory for intermediate tensors, at the shapes of its last run.
struct ArenaUsage {
    std::int64_t bytes = 0;
    /// The largest sum of tensors that are live at one time, which no arena can go below.
    std::int64_t live_bytes = 0;
};

/// Is told, on the caller's thread, what part of the work is done, from 0 to 1. To cancel, it returns false.
using Progress = std::function<bool(double fraction)>;

/// An instance of a program: its queue, its arena and its bindings. One thread at a time may use a
/// network; any number of networks may share a program.
class CLARION_API Network {
public:
    explicit Network(const Program& program);
    Network(Network&& other) noexcept;
    Network& operator=(Network&& other) noexcept;
    ~Network();

    /// Binds memory of the program's engine to an input, with no copy, until it is bound again.
    void set_input(const std::string& name, const Memory& memory);
    /// Has an output written to the caller's memory, which no other input or output may be bound to.
    void set_output(const std::string& name, const Memory& memory);
    /// These two bind one image for each item of a batch, which each run converts on the device.
    void set_input(const std::string& name, const std::vector<Image>& images,
                   const ColorConversion& conversion);
    void set_output(const std::string& name, const std::vector<Image>& images,
                    const ColorConversion& conversion);
    /// Copies a row-major tensor of the host into memory of the network's own, and binds that to an input.
    /// Earlier runs are not disturbed, and `bytes` is free on return.
    void write_input(const std::string& name, const TensorType& type, std::span<const std::byte> bytes);

    /// Enqueues one run, to start after `dependencies` and this network's earlier runs. It blocks only if
    /// the program says so.
    Event execute(const std::vector<Event>& dependencies = {});
    /// Executes and waits. After a cancel it throws `ErrorCode::cancelled`; outputs and states are then
    /// undefined, and the network can run again.
    void run(const Progress& progress = {});
    /// Has an `execute` that is under way throw before the next iteration of a loop. Any thread may call it.
    void cancel();

    /// An output of the last run, valid until the next. It may be bound as an input of that next run.
    Memory output(const std::string& name) const;
    /// Waits for the last run, and copies one of its outputs to the host.
    void read_output(const std::string& name, std::span<std::byte> bytes) const;
    /// What the next run reads for a state, by the name of its input. Wait for the last run to read or write
    /// it.
    Memory state(const std::string& name) const;
    /// Waits for the runs so far, and sets every state to zeros.
    void reset_states();
    ArenaUsage arena() const;

    struct Impl;
    explicit Network(std::unique_ptr<Impl> impl);
    Impl& impl() { return *impl_; }

private:
    std::unique_ptr<Impl> impl_;
};

}  // namespace clarion
