#pragma once

#include "runtime/image_converter.hpp"
#include "runtime/program.hpp"

namespace clarion {

/// The memory behind a network's inputs, outputs and states.
class Ports {
public:
    explicit Ports(const Program::Impl& program);

    /// These two return true if the input's shape has changed.
    bool set_input(const std::string& name, const Memory& memory);
    bool set_input(const std::string& name, const std::vector<Image>& images,
                   const ColorConversion& conversion);
    void set_output(const std::string& name, const Memory& memory);
    void set_output(const std::string& name, const std::vector<Image>& images,
                    const ColorConversion& conversion);
    /// Memory of the network's own for an input, to be bound next.
    Memory own_input(const std::string& name, const TensorType& type);
    Memory output(const std::string& name) const;
    Memory state(const std::string& name) const;

    /// The values of the symbols. Throws if an input is missing, or its shape is wrong.
    Bindings read_shapes() const;
    /// Finds memory for each output.
    void place_outputs(const Bindings& bindings);
    /// Fills in the locations of inputs and outputs.
    void locate(const std::vector<Buffer>& buffers, std::vector<Location>& locations) const;
    /// The memory of the images that lie in SVM or USM.
    std::vector<DeviceBuffer> frames() const;

    /// The memory of an input, if it is set. Its images, if any, are converted now.
    std::optional<Memory> prepare_input(std::size_t index, const Queue& queue);
    void convert_inputs(const Queue& queue) const;
    bool converts_outputs() const;
    void convert_outputs(const Queue& queue) const;
    void fill_outputs(const Queue& queue, std::byte value) const;
    void clear_states(const Queue& queue) const;
    /// Makes what a run writes the value of the outputs and the states. Returns true if a state has moved.
    bool finish_run();

private:
    struct Input {
        std::optional<Memory> memory;
        DeviceBuffer own;
        ImageConverter converter{ImageConverter::Direction::to_tensor};
        bool is_state = false;
    };

    struct Output {
        /// What the next run writes, and what the last one wrote.
        std::optional<Memory> memory;
        std::optional<Memory> written;
        /// From `set_output`.
        std::optional<Memory> given;
        /// The network's own memory. The spare serves while the other is bound as an input.
        DeviceBuffer own;
        DeviceBuffer spare;
        ImageConverter converter{ImageConverter::Direction::to_image};
        bool is_state = false;
    };

    std::size_t find_input(const std::string& name) const;
    std::size_t find_output(const std::string& name) const;
    bool replace_input(std::size_t index, const Memory& memory);
    void check_memory(const Memory& memory, std::string_view role, const Port& port) const;
    void place_output(std::size_t index, const TensorType& type);
    bool is_input(const DeviceBuffer& buffer) const;

    const std::shared_ptr<Engine::Impl>& engine_;
    const CompiledProgram& compiled_;
    const std::vector<QueuePlan::State>& states_;
    std::vector<Input> inputs_;
    std::vector<Output> outputs_;
};

}  // namespace clarion
