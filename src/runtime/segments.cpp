#include "runtime/segments.hpp"

#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"

namespace clarion {

SegmentRunner::SegmentRunner(const Program::Impl& last, const Queue& queue)
    : segments_(*last.earlier),
      queue_(queue),
      nothing_(last.engine->allocate({ElementType::u8, {0}}, last.engine->options.memory)) {
    for (const auto& program : segments_.programs)
        networks_.push_back(std::make_unique<Network::Impl>(program, queue));
}

void SegmentRunner::run(Ports& ports, Network::Impl& last) {
    is_cancelled_ = false;
    last_ = &last;
    last.earlier_launches = 0;
    tensors_.clear();
    Bindings sizes = segments_.pinned;
    for (std::size_t index = 0; index < segments_.declared_inputs.size(); ++index) {
        const std::optional<Memory> memory = ports.prepare_input(index, queue_);
        if (!memory) continue;
        const Port& input = segments_.declared_inputs[index];
        bind_symbols(input.type.shape, memory->impl().type.shape, sizes);
        tensors_.emplace(input.name, *memory);
    }
    bindings_.clear();
    for (const auto& [symbol, size] : sizes) bind(symbol, size);
    run(segments_.script);
    feed(last, std::span(last.program().compiled.inputs).subspan(segments_.inputs.size()));
}

Memory SegmentRunner::at_its_rank(const std::string& output, const Memory& memory) const {
    const auto rank = ranks_.find(output);
    if (rank == ranks_.end()) return memory;
    const auto view = std::make_shared<Memory::Impl>(memory.impl());
    Shape& shape = view->type.shape;
    while (std::ssize(shape) > std::max<std::int64_t>(rank->second, 0) && shape[0] == 1)
        shape.erase(shape.begin());
    return Memory(view);
}

void SegmentRunner::run(const Script& script) {
    for (const Command& command : script)
        at_node(command.node,
                [&] { std::visit([&](const auto& action) { carry_out(action); }, command.action); });
}

void SegmentRunner::carry_out(const Command::Run& command) {
    Network::Impl& network = *networks_[command.segment];
    feed(network, network.program().compiled.inputs);
    network.tracer = last_->tracer;
    network.earlier_launches = last_->earlier_launches;
    network.execute({});
    last_->earlier_launches += network.instances().size();
    for (const Port& output : network.program().compiled.outputs)
        tensors_.insert_or_assign(output.name, network.output(output.name));
}

void SegmentRunner::carry_out(const Command::Read& command) {
    const Integers sizes = read(command.tensor);
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        require(sizes[index] >= 0, "{} is no size for {}", sizes[index], command.symbols[index]);
        bind(command.symbols[index], sizes[index]);
    }
}

void SegmentRunner::carry_out(const Command::Assign& command) {
    assign(command, Memory(tensor(command.from)));
}

void SegmentRunner::carry_out(const Command::Append& command) {
    const Memory::Impl& earlier = tensor(command.assign.to).impl();
    const Memory::Impl& rows = tensor(command.assign.from).impl();
    const auto grown = std::make_shared<Memory::Impl>(rows);
    grown->type.shape[0] = earlier.type.shape[0] + rows.type.shape[0];
    const std::int64_t used = memory_bytes(earlier.type);
    const std::int64_t bytes = memory_bytes(grown->type);
    require(used + memory_bytes(rows.type) == bytes, "{} and {} cannot be joined along axis 0",
            earlier.type.shape, rows.type.shape);

    DeviceBuffer& store = stores_[command.assign.to];
    if (!store.handle || store.bytes < bytes)
        store = rows.engine->device.allocate(bytes + bytes / 2, rows.buffer.kind);
    if (store.handle != earlier.buffer.handle && used > 0) {
        queue_.copy(earlier.buffer, store, used);
        queue_.finish();  // Nothing would keep the SVM or USM of a smaller store for the copy.
    }
    queue_.copy(rows.buffer, store, bytes - used, used);
    grown->buffer = store;
    assign(command.assign, Memory(grown));
}

void SegmentRunner::carry_out(const Command::SetRank& command) {
    const Integers rank = read(command.tensor);
    require(rank.size() == 1, "a rank is one number, not {}", rank.size());
    ranks_[command.output] = rank[0];
}

void SegmentRunner::assign(const Command::Assign& command, const Memory& memory) {
    const Shape& shape = memory.impl().type.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        if (const auto symbol = command.shape[axis].symbol_name();
            symbol && command.symbols.contains(*symbol))
            bind(*symbol, shape[axis]);
    const Shape expected = substitute(command.shape, bindings_);
    require(shape == expected, "a value has the shape {}, not {}", shape, expected);
    tensors_.insert_or_assign(command.to, memory);
}

void SegmentRunner::carry_out(const Command::Branch& command) {
    run(read(command.condition)[0] != 0 ? command.if_true : command.if_false);
}

void SegmentRunner::carry_out(const Command::Repeat& command) {
    while (read(command.condition)[0] != 0) {
        if (is_cancelled_) fail(ErrorCode::cancelled, "the run was cancelled");
        check_interrupt();
        run(command.body);
    }
}

void SegmentRunner::feed(Network::Impl& network, std::span<const Port> inputs) const {
    for (const Port& input : inputs) network.set_input(input.name, tensor(input.name));
}

const Memory& SegmentRunner::tensor(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found != tensors_.end()) return found->second;
    for (const Port& input : segments_.inputs)
        require(tensors_.contains(input.name), "the input '{}' is not set", input.name);
    fail(ErrorCode::invalid_argument, "nothing gives {} a value", name);
}

Integers SegmentRunner::read(const std::string& name) const {
    const Memory::Impl& memory = tensor(name).impl();
    std::vector<std::byte> bytes(memory_bytes(memory.type));
    queue_.read(memory.buffer, 0, bytes);
    memory.writer.check();
    return Tensor(memory.type, std::move(bytes)).to_integers();
}

void SegmentRunner::bind(const std::string& symbol, const Dimension& size) {
    bindings_[symbol] = size;
    const Port carrier = carrier_of(symbol, size);
    const auto memory = std::make_shared<Memory::Impl>(nothing_.impl());
    memory->type = carrier.type;
    tensors_.insert_or_assign(carrier.name, Memory(memory));
}

}  // namespace clarion
