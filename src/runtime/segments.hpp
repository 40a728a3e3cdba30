#pragma once

#include "compiler/segments.hpp"
#include "runtime/network.hpp"

#include <atomic>

namespace clarion {

/// What runs before the last segment of a program, which has the outputs and the states.
struct EarlierSegments {
    /// The program's inputs as the topology declares them, and as its caller sees them.
    std::vector<Port> declared_inputs;
    std::vector<Port> inputs;
    Bindings pinned;
    std::vector<std::shared_ptr<const Program::Impl>> programs;
    Script script;
};

/// One network's instances of those segments, and the tensors and sizes that they pass on.
class SegmentRunner {
public:
    SegmentRunner(const Program::Impl& last, const Queue& queue);

    /// Runs the script on the inputs in `ports`, and binds its results to the other inputs of `last`.
    void run(Ports& ports, Network::Impl& last);
    /// An output of `last`, without the axes in front that it does not have in this run.
    Memory at_its_rank(const std::string& output, const Memory& memory) const;
    /// Thread-safe.
    void cancel() { is_cancelled_ = true; }

private:
    void run(const Script& script);
    void carry_out(const Command::Run& command);
    void carry_out(const Command::Read& command);
    void carry_out(const Command::Assign& command);
    void carry_out(const Command::Append& command);
    void carry_out(const Command::SetRank& command);
    void carry_out(const Command::Branch& command);
    void carry_out(const Command::Repeat& command);

    void assign(const Command::Assign& command, const Memory& memory);
    void feed(Network::Impl& network, std::span<const Port> inputs) const;
    const Memory& tensor(const std::string& name) const;
    Integers read(const std::string& name) const;
    void bind(const std::string& symbol, const Dimension& size);

    const EarlierSegments& segments_;
    const Queue& queue_;
    std::vector<std::unique_ptr<Network::Impl>> networks_;
    Memory nothing_;
    std::map<std::string, Memory> tensors_;
    Bindings bindings_;
    /// The memory of the tensors that grow by `Append`, with room to spare.
    std::map<std::string, DeviceBuffer> stores_;
    std::map<std::string, std::int64_t> ranks_;
    /// During a run.
    Network::Impl* last_ = nullptr;
    std::atomic<bool> is_cancelled_ = false;
};

}  // namespace clarion
