#include "runtime/ports.hpp"

#include "core/binding.hpp"
#include "core/ports.hpp"

namespace clarion {

Ports::Ports(const Program::Impl& program)
    : engine_(program.engine),
      compiled_(program.compiled),
      states_(program.general->queues.states),
      inputs_(compiled_.inputs.size()),
      outputs_(compiled_.outputs.size()) {
    for (const auto& [input, output, is_in_place] : states_) {
        const auto allocate = [&, &type = compiled_.inputs[input].type] {
            return engine_->allocate(type, engine_->device.lockable_kind());
        };
        inputs_[input].memory = allocate();
        outputs_[output].memory = is_in_place ? inputs_[input].memory : allocate();
        inputs_[input].is_state = outputs_[output].is_state = true;
    }
}

bool Ports::set_input(const std::string& name, const Memory& memory) {
    const std::size_t index = find_input(name);
    check_memory(memory, "input", compiled_.inputs[index]);
    const bool is_reshaped = replace_input(index, memory);
    inputs_[index].converter.clear();
    return is_reshaped;
}

bool Ports::set_input(const std::string& name, const std::vector<Image>& images,
                      const ColorConversion& conversion) {
    const std::size_t index = find_input(name);
    Input& input = inputs_[index];
    const bool has_own_memory = !input.converter.images().empty();
    input.converter.set_images(engine_, compiled_.inputs[index], images, conversion);
    const TensorType& type = input.converter.type();
    if (has_own_memory && input.memory && input.memory->impl().type == type) return false;
    input.memory.reset();  // Should the allocation fail, the images must not go to the memory that was bound.
    return replace_input(index, engine_->allocate(type, engine_->options.memory));
}

void Ports::set_output(const std::string& name, const Memory& memory) {
    const std::size_t index = find_output(name);
    check_memory(memory, "output", compiled_.outputs[index]);
    outputs_[index].given = memory;
    outputs_[index].converter.clear();
}

void Ports::set_output(const std::string& name, const std::vector<Image>& images,
                       const ColorConversion& conversion) {
    const std::size_t index = find_output(name);
    outputs_[index].converter.set_images(engine_, compiled_.outputs[index], images, conversion);
    outputs_[index].given.reset();
}

Memory Ports::own_input(const std::string& name, const TensorType& type) {
    DeviceBuffer& own = inputs_[find_input(name)].own;
    const std::int64_t bytes = memory_bytes(type);
    if (!own.handle || own.bytes < bytes) own = engine_->device.allocate(bytes);
    return Memory(std::make_shared<Memory::Impl>(Memory::Impl{engine_, type, own}));
}

Memory Ports::output(const std::string& name) const {
    const Output& output = outputs_[find_port(compiled_.outputs, "output", name)];
    require(output.written.has_value(), "the output '{}' does not exist before the first run", name);
    return *output.written;
}

Memory Ports::state(const std::string& name) const {
    const Input& input = inputs_[find_port(compiled_.inputs, "input", name)];
    require(input.is_state, "the input '{}' is no state", name);
    return *input.memory;
}

Bindings Ports::read_shapes() const {
    Bindings bindings;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        const Port& port = compiled_.inputs[index];
        const std::optional<Memory>& memory = inputs_[index].memory;
        require(memory || !compiled_.needs_input[index], "the input '{}' is not set", port.name);
        if (memory) bind_symbols(port.type.shape, memory->impl().type.shape, bindings);
    }
    for (std::size_t index = 0; index < inputs_.size(); ++index)
        if (const auto& memory = inputs_[index].memory)
            check_shape(compiled_.inputs[index], memory->impl().type.shape, bindings);
    for (const Guard& guard : compiled_.guards) {
        if (guard.margin.substitute(bindings).value() >= 0) continue;
        const auto describe = [&](const std::string& symbol) {
            return fmt::format("{} = {}", symbol, bindings.at(symbol));
        };
        fail(ErrorCode::invalid_argument, "{}, where {}", guard.message,
             join(map(guard.margin.symbols(), describe)));
    }
    return bindings;
}

void Ports::place_outputs(const Bindings& bindings) {
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        const TensorType& declared = compiled_.outputs[index].type;
        if (!outputs_[index].is_state)
            place_output(index, {declared.element, substitute(declared.shape, bindings)});
    }
    for (Input& input : inputs_)
        if (input.memory) input.converter.bind(input.memory->impl().buffer);
    for (Output& output : outputs_) output.converter.bind(output.memory->impl().buffer);
}

void Ports::locate(const std::vector<Buffer>& buffers, std::vector<Location>& locations) const {
    for (std::size_t index = 0; index < locations.size(); ++index) {
        const auto& [pool, bytes, port] = buffers[index];
        if (pool == Buffer::Pool::input && inputs_[port].memory)
            locations[index].memory = inputs_[port].memory->impl().buffer;
        if (pool == Buffer::Pool::output) locations[index].memory = outputs_[port].memory->impl().buffer;
    }
}

std::vector<DeviceBuffer> Ports::frames() const {
    std::vector<DeviceBuffer> buffers;
    const auto add = [&](const auto& ports) {
        for (const auto& port : ports)
            for (const Image& image : port.converter.images())
                if (image.impl().buffer.kind != MemoryKind::buffer) buffers.push_back(image.impl().buffer);
    };
    add(inputs_);
    add(outputs_);
    return buffers;
}

std::optional<Memory> Ports::prepare_input(std::size_t index, const Queue& queue) {
    Input& input = inputs_[index];
    if (!input.memory) return {};
    input.converter.bind(input.memory->impl().buffer);
    input.converter.enqueue(queue);
    return input.memory;
}

void Ports::convert_inputs(const Queue& queue) const {
    for (const Input& input : inputs_) input.converter.enqueue(queue);
}

bool Ports::converts_outputs() const {
    return std::ranges::any_of(outputs_,
                               [](const Output& output) { return !output.converter.images().empty(); });
}

void Ports::convert_outputs(const Queue& queue) const {
    for (const Output& output : outputs_) output.converter.enqueue(queue);
}

void Ports::fill_outputs(const Queue& queue, std::byte value) const {
    for (const Output& output : outputs_)
        if (!is_input(output.memory->impl().buffer)) queue.fill(output.memory->impl().buffer, value);
}

void Ports::clear_states(const Queue& queue) const {
    for (const QueuePlan::State& state : states_)
        queue.fill(inputs_[state.input].memory->impl().buffer, std::byte{0});
}

bool Ports::finish_run() {
    for (Output& output : outputs_) output.written = output.memory;
    for (const QueuePlan::State& state : states_)
        std::swap(inputs_[state.input].memory, outputs_[state.output].memory);
    return !std::ranges::all_of(states_, &QueuePlan::State::is_in_place);
}

std::size_t Ports::find_input(const std::string& name) const {
    const std::size_t index = find_port(compiled_.inputs, "input", name);
    require(!inputs_[index].is_state,
            "the input '{}' is a state, and cannot be bound; write to the state instead", name);
    return index;
}

std::size_t Ports::find_output(const std::string& name) const {
    const std::size_t index = find_port(compiled_.outputs, "output", name);
    require(!outputs_[index].is_state, "the output '{}' goes to a state, and cannot be bound", name);
    return index;
}

bool Ports::replace_input(std::size_t index, const Memory& memory) {
    std::optional<Memory>& bound = inputs_[index].memory;
    const bool is_reshaped = !bound || bound->impl().type != memory.impl().type;
    if (is_reshaped) check_shape(compiled_.inputs[index], memory.impl().type.shape, {});
    bound = memory;
    return is_reshaped;
}

void Ports::check_memory(const Memory& memory, std::string_view role, const Port& port) const {
    require(memory.impl().engine == engine_, "the memory for the {} '{}' belongs to another engine", role,
            port.name);
    require(memory.impl().type.element == port.type.element, "the {} '{}' takes {}, not {}", role, port.name,
            port.type, memory.impl().type);
    const auto is_it = [&](const std::optional<Memory>& held) {
        return held->impl().buffer.handle == memory.impl().buffer.handle;
    };
    for (const QueuePlan::State& state : states_)
        require(!is_it(inputs_[state.input].memory) && !is_it(outputs_[state.output].memory),
                "the memory for the {} '{}' is that of a state, which runs overwrite", role, port.name);
}

void Ports::place_output(std::size_t index, const TensorType& type) {
    const std::string& name = compiled_.outputs[index].name;
    Output& output = outputs_[index];
    require(output.converter.images().empty() || output.converter.type() == type,
            "the output '{}' is {}, but its images make {}", name, type, output.converter.type());
    if (output.given) {
        const Memory::Impl& given = output.given->impl();
        require(given.type == type, "the output '{}' is {}, but its memory is {}", name, type, given.type);
        const auto is_the_same = [&](const Output& other) {
            const DeviceBuffer& taken = other.given ? other.given->impl().buffer : other.own;
            return &other != &output && taken.handle == given.buffer.handle;
        };
        require(!is_input(given.buffer) && std::ranges::none_of(outputs_, is_the_same),
                "the memory of the output '{}' is also bound to an input or to another output", name);
        output.memory = output.given;
        return;
    }
    if (is_input(output.own)) std::swap(output.own, output.spare);
    if (is_input(output.own)) output.own = {};
    const Device& device = engine_->device;
    const std::int64_t bytes = byte_count(type).value();
    // Memory only grows, so that shapes that come and go cost no allocations.
    if (!output.own.handle || output.own.bytes < bytes)
        output.own = device.allocate(bytes, device.lockable_kind());
    output.memory = Memory(std::make_shared<Memory::Impl>(Memory::Impl{engine_, type, output.own}));
}

bool Ports::is_input(const DeviceBuffer& buffer) const {
    return std::ranges::any_of(inputs_, [&](const Input& input) {
        return input.memory && input.memory->impl().buffer.handle == buffer.handle;
    });
}

}  // namespace clarion
