#pragma once

#include "runtime/program.hpp"

#include <clarion/network.hpp>

namespace clarion {

struct Network::Impl {
public:
    explicit Impl(std::shared_ptr<const Program::Impl> program);

    void set_input(const std::string& name, const Memory& memory);
    void set_output(const std::string& name, const Memory& memory);
    DeviceEvent execute(const std::vector<DeviceEvent>& dependencies);
    Memory output(const std::string& name) const;

    /// Checks the bindings and brings the instances up to date with them: the first half of `execute`.
    void bind();

    // For tools that enqueue the instances themselves, after `bind`.
    const Program::Impl& program() const { return *program_; }
    const std::vector<PrimitiveInstance>& instances() const { return instances_; }
    const Bindings& bindings() const { return bindings_; }
    const std::vector<Location>& locations() const { return locations_; }
    const Queue& queue() const { return queue_; }
    const ArenaUsage& arena_usage() const { return arena_usage_; }

private:
    struct Output {
        /// What the last run wrote.
        std::optional<Memory> memory;
        /// From `set_output`.
        std::optional<Memory> given;
        /// The network's own memory. The spare serves while the other is bound as an input.
        DeviceBuffer own;
        DeviceBuffer spare;
    };

    void check_memory(const Memory& memory, std::string_view role, const Port& port) const;
    Bindings read_shapes() const;
    void bind_shapes();
    void place_arena();
    void place_output(std::size_t index);
    bool is_input(const DeviceBuffer& buffer) const;
    void poison() const;

    std::shared_ptr<const Program::Impl> program_;
    const CompiledProgram& compiled_;
    const Device& device_;
    Queue queue_;

    std::vector<std::optional<Memory>> inputs_;
    std::vector<Output> outputs_;
    bool shapes_changed_ = true;
    bool memory_changed_ = true;

    Bindings bindings_;
    const std::vector<BuiltKernel>* kernels_ = nullptr;
    std::vector<PrimitiveInstance> instances_;
    /// One for each of the program's buffers.
    std::vector<Location> locations_;
    std::vector<DeviceBuffer> arena_;
    ArenaUsage arena_usage_;
};

}  // namespace clarion
