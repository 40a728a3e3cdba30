#include "runtime/probe_network.hpp"

namespace clarion {

ProbeNetwork::ProbeNetwork(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& profile,
                           CompiledProgram program, const NamedTensors& inputs)
    : network_(std::make_shared<Program::Impl>(engine, profile, std::move(program), CompileOptions())) {
    for (const auto& [name, tensor] : inputs) {
        const Memory memory = engine->allocate(tensor.type(), MemoryKind::buffer);
        engine->transfers.write(memory.impl().buffer, 0, tensor.bytes());
        network_.set_input(name, memory);
    }
}

Tensor ProbeNetwork::output(const std::string& name) const {
    const Memory memory = network_.output(name);
    const Memory::Impl& held = memory.impl();
    std::vector<std::byte> bytes(memory_bytes(held.type));
    held.engine->transfers.read(held.buffer, 0, bytes);
    return {held.type, bytes};
}

}  // namespace clarion
