#include "runtime/network.hpp"

#include "compiler/memory_plan.hpp"
#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

using Pool = Buffer::Pool;

std::size_t index_of(const std::vector<Port>& ports, std::string_view role, const std::string& name) {
    const auto found = std::ranges::find(ports, name, &Port::name);
    if (found == ports.end())
        fail(ErrorCode::invalid_argument, "no {} is named '{}'; there are: {}", role, name,
             join(map(ports, [](const Port& port) { return "'" + port.name + "'"; })));
    return found - ports.begin();
}

/// Memory only grows, so that shapes that come and go cost no allocations.
void reserve(DeviceBuffer& buffer, std::int64_t bytes, const Device& device) {
    if (!buffer.handle || buffer.bytes < bytes) buffer = device.allocate(bytes);
}

}  // namespace

Network::Impl::Impl(std::shared_ptr<const Program::Impl> program)
    : program_(std::move(program)),
      compiled_(program_->compiled),
      device_(program_->engine->device),
      queue_(device_),
      inputs_(compiled_.inputs.size()),
      outputs_(compiled_.outputs.size()),
      locations_(program_->weights) {
    for (std::size_t index = 0; index < locations_.size(); ++index) {
        if (compiled_.buffers[index].pool != Pool::counters) continue;
        locations_[index].memory = device_.allocate(compiled_.buffers[index].bytes.value());
        queue_.fill(locations_[index].memory, std::byte{0});
    }
}

void Network::Impl::set_input(const std::string& name, const Memory& memory) {
    const std::size_t index = index_of(compiled_.inputs, "input", name);
    check_memory(memory, "input", compiled_.inputs[index]);
    if (!inputs_[index] || inputs_[index]->impl().type != memory.impl().type) {
        check_shape(compiled_.inputs[index], memory.impl().type.shape, {});
        shapes_changed_ = true;
    }
    inputs_[index] = memory;
    memory_changed_ = true;
}

void Network::Impl::set_output(const std::string& name, const Memory& memory) {
    const std::size_t index = index_of(compiled_.outputs, "output", name);
    check_memory(memory, "output", compiled_.outputs[index]);
    outputs_[index].given = memory;
    memory_changed_ = true;
}

DeviceEvent Network::Impl::execute(const std::vector<DeviceEvent>& dependencies) {
    for (const DeviceEvent& event : dependencies)
        require(event.belongs_to(device_), "an event belongs to another engine");
    bind();
    queue_.wait_for(dependencies);
    if (program_->poisons_memory) poison();
    // The queue is in order, so only the last launch needs an event.
    for (std::size_t index = 0; index + 1 < instances_.size(); ++index) instances_[index].enqueue(queue_);
    DeviceEvent done = instances_.empty() ? queue_.mark() : instances_.back().enqueue_with_event(queue_);
    queue_.flush();
    return done;
}

Memory Network::Impl::output(const std::string& name) const {
    const Output& output = outputs_[index_of(compiled_.outputs, "output", name)];
    require(output.memory.has_value(), "the output '{}' does not exist before the first run", name);
    return *output.memory;
}

void Network::Impl::bind() {
    if (shapes_changed_) bind_shapes();
    shapes_changed_ = false;
    if (!memory_changed_) return;
    for (std::size_t index = 0; index < outputs_.size(); ++index) place_output(index);
    for (std::size_t index = 0; index < locations_.size(); ++index) {
        const auto& [pool, bytes, port] = compiled_.buffers[index];
        if (pool == Pool::input && inputs_[port]) locations_[index].memory = inputs_[port]->impl().buffer;
        if (pool == Pool::output) locations_[index].memory = outputs_[port].memory->impl().buffer;
    }
    for (PrimitiveInstance& instance : instances_) instance.bind_memory(locations_);
    memory_changed_ = false;
}

void Network::Impl::check_memory(const Memory& memory, std::string_view role, const Port& port) const {
    require(memory.impl().engine == program_->engine, "the memory for the {} '{}' belongs to another engine",
            role, port.name);
    require(memory.impl().type.element == port.type.element, "the {} '{}' takes {}, not {}", role, port.name,
            port.type, memory.impl().type);
}

Bindings Network::Impl::read_shapes() const {
    Bindings bindings;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        const Port& port = compiled_.inputs[index];
        require(inputs_[index] || !compiled_.needs_input[index], "the input '{}' is not set", port.name);
        if (inputs_[index]) bind_symbols(port.type.shape, inputs_[index]->impl().type.shape, bindings);
    }
    for (std::size_t index = 0; index < inputs_.size(); ++index)
        if (inputs_[index]) check_shape(compiled_.inputs[index], inputs_[index]->impl().type.shape, bindings);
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

void Network::Impl::bind_shapes() {
    bindings_ = read_shapes();
    if (const auto& kernels = program_->kernels_for(bindings_); &kernels != kernels_) {
        instances_ = map(compiled_.steps,
                         [&](const Step& step) { return PrimitiveInstance(step, kernels[step.kernel]); });
        kernels_ = &kernels;
    }
    for (PrimitiveInstance& instance : instances_) instance.bind_shapes(bindings_);
    place_arena();
}

void Network::Impl::place_arena() {
    const MemoryPlan plan =
        plan_memory(arena_lifetimes(compiled_, bindings_), device_.facts().max_allocation);
    arena_.resize(std::max(arena_.size(), plan.blocks.size()));
    arena_usage_ = {.live_bytes = plan.live_bytes};
    for (std::size_t block = 0; block < plan.blocks.size(); ++block) {
        reserve(arena_[block], plan.blocks[block], device_);
        arena_usage_.bytes += plan.blocks[block];
    }
    for (std::size_t index = 0; index < locations_.size(); ++index)
        if (compiled_.buffers[index].pool == Pool::arena)
            locations_[index] = {arena_[plan.places[index].block], plan.places[index].offset};
}

void Network::Impl::place_output(std::size_t index) {
    const Port& port = compiled_.outputs[index];
    const TensorType type{port.type.element, substitute(port.type.shape, bindings_)};
    Output& output = outputs_[index];
    if (output.given) {
        const Memory::Impl& given = output.given->impl();
        require(given.type == type, "the output '{}' is {}, but its memory is {}", port.name, type,
                given.type);
        const auto is_the_same = [&](const Output& other) {
            const DeviceBuffer& taken = other.given ? other.given->impl().buffer : other.own;
            return &other != &output && taken.handle == given.buffer.handle;
        };
        require(!is_input(given.buffer) && std::ranges::none_of(outputs_, is_the_same),
                "the memory of the output '{}' is also bound to an input or to another output", port.name);
        output.memory = output.given;
        return;
    }
    if (is_input(output.own)) std::swap(output.own, output.spare);
    if (is_input(output.own)) output.own = {};
    reserve(output.own, byte_count(type).value(), device_);
    output.memory = Memory(std::make_shared<Memory::Impl>(Memory::Impl{program_->engine, type, output.own}));
}

bool Network::Impl::is_input(const DeviceBuffer& buffer) const {
    return std::ranges::any_of(
        inputs_, [&](const auto& input) { return input && input->impl().buffer.handle == buffer.handle; });
}

void Network::Impl::poison() const {
    constexpr std::byte nan_in_any_float{0xff};
    for (const DeviceBuffer& block : arena_) queue_.fill(block, nan_in_any_float);
    for (const Output& output : outputs_) queue_.fill(output.memory->impl().buffer, nan_in_any_float);
}

}  // namespace clarion
