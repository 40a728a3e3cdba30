#include "runtime/weights.hpp"

#include "core/interrupt.hpp"
#include "core/mapped_file.hpp"

namespace clarion {
namespace {

void run(const Engine::Impl& engine, const Queue& queue, const Preparation& preparation,
         const std::vector<BuiltKernel>& kernels, const std::vector<Location>& locations) {
    const auto& [uploads, steps] = preparation;
    std::size_t done = 0;
    std::size_t total = 0;
    for (const Upload& upload : uploads) total += upload.value.bytes().size();

    auto upload = uploads.begin();
    for (std::size_t step = 0; step <= steps.size(); ++step) {
        for (; upload != uploads.end() && upload->before_step == step; ++upload) {
            const std::span<const std::byte> bytes = upload->value.bytes();
            check_interrupt();
            MappedFile::require_unchanged(bytes);
            queue.write(locations[upload->place.buffer].memory, upload->place.offset, bytes);
            done += bytes.size();
            if (engine.options.on_upload_progress && total > 0)
                engine.options.on_upload_progress(done, total);
        }
        if (step == steps.size()) break;
        PrimitiveInstance instance(steps[step], kernels[steps[step].kernel]);
        instance.bind_shapes({});
        instance.bind_memory(locations);
        instance.enqueue(queue);
    }
    queue.finish();
}

}  // namespace

void Weights::require_room(const Device& device, const CompiledProgram& program) {
    std::int64_t bytes = 0;
    for (const Buffer& buffer : program.buffers)
        if (buffer.pool == Buffer::Pool::weights || buffer.pool == Buffer::Pool::staging)
            bytes += buffer.bytes.value();
    device.require_room(bytes, "the weights and their preparation");
}

void Weights::prepare(const Engine::Impl& engine, const CompiledProgram& program,
                      const std::vector<BuiltKernel>& kernels) {
    using enum Buffer::Pool;
    const Queue queue(engine.device);
    const auto zeros = [&](const Buffer& buffer) {
        DeviceBuffer memory = engine.device.allocate(buffer.bytes.value());
        queue.fill(memory, std::byte{0});
        return memory;
    };
    std::vector<DeviceBuffer> grown = blocks;
    std::vector<Location> locations(program.buffers.size());
    for (auto location = locations.begin(); const Buffer& buffer : program.buffers) {
        if (buffer.pool == weights && buffer.port == grown.size()) grown.push_back(zeros(buffer));
        if (buffer.pool == weights) location->memory = grown[buffer.port];
        if (buffer.pool == staging) location->memory = zeros(buffer);
        ++location;
    }
    try {
        run(engine, queue, program.preparation, kernels, locations);
    } catch (...) {
        queue.finish();  // The memory must outlast what was enqueued.
        throw;
    }

    blocks = std::move(grown);
    index.block_count = blocks.size();
    index.entries.insert(program.weights.begin(), program.weights.end());
}

}  // namespace clarion
