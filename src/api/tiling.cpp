#include "runtime/engine.hpp"
#include "runtime/program.hpp"
#include "runtime/tiling/grid.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

#include <clarion/tiling.hpp>

#include <atomic>
#include <future>

namespace clarion {
namespace {

using Sources = std::vector<std::span<const std::byte>>;
using Targets = std::vector<std::span<std::byte>>;

/// What runs tiles on one engine.
struct Worker {
    Network network;
    std::vector<Memory> inputs;
    /// One tensor of one tile, on its way to or from the device.
    std::vector<std::byte> staged;

    std::span<std::byte> stage_for(const Memory& memory) {
        const std::size_t bytes = memory_bytes(memory.type());
        staged.resize(std::max(staged.size(), bytes));
        return std::span(staged).first(bytes);
    }
};

Box box_of(const Shape& shape) {
    return {Integers(shape.size()), map(shape, std::mem_fn(&Dimension::value))};
}

void check_lengths(const std::vector<Port>& ports, std::string_view role, const auto& spans) {
    require(spans.size() == ports.size(), "there are {} {}s, not {}", ports.size(), role, spans.size());
    for (std::size_t index = 0; const auto& [name, type] : ports) {
        const std::size_t bytes = spans[index++].size();
        require(bytes == memory_bytes(type), "the {} '{}' is {}, which takes {} bytes, not {}", role, name,
                type, memory_bytes(type), bytes);
    }
}

}  // namespace

struct [[gnu::visibility("hidden")]] TiledNetwork::Impl {
    Impl(const std::vector<Engine>& engines, const Topology& topology, std::int64_t memory_limit,
         CompileOptions options) {
        require(!engines.empty(), "tiling needs at least one engine");
        require(options.states.empty(), "a tiled network cannot have states");
        const TiledTopology tiled(topology, options);
        options.shapes.clear();
        options.outputs.clear();
        const auto targets =
            map(engines, [&](const Engine& engine) { return target_of(engine.impl(), options); });
        grid = choose_grid(tiled, targets, options, memory_limit);
        inputs = tiled.whole().inputs();
        outputs = tiled.whole().outputs();
        for (std::size_t index = 0; index < inputs.size(); ++index)
            input_tracks.push_back(tiled.input_tracks(index));
        for (std::size_t index = 0; index < outputs.size(); ++index)
            output_tracks.push_back(tiled.output_tracks(index));

        const Topology tile = tiled.tile(grid);
        for (const Engine& engine : engines) add_worker(engine, Program(engine, tile, options));
    }

    void add_worker(const Engine& engine, const Program& program) {
        Worker& worker = workers.emplace_back(Worker{Network(program)});
        // The program may have converted the ports' element types.
        for (std::size_t index = 0; const auto& [name, type] : program.inputs()) {
            inputs[index++].type.element = type.element;
            worker.network.set_input(name, worker.inputs.emplace_back(engine.allocate(type)));
        }
        for (std::size_t index = 0; const Port& port : program.outputs())
            outputs[index++].type.element = port.type.element;
    }

    std::size_t tile_count() const { return grid[0].origins.size() * grid[1].origins.size(); }

    void run_tile(Worker& worker, std::size_t tile, const Sources& sources, const Targets& targets,
                  const Progress& progress) const {
        for (std::size_t index = 0; index < inputs.size(); ++index) {
            const auto& [element, shape] = inputs[index].type;
            const Box box = place_tile(grid, tile, shape, input_tracks[index]).tile;
            const std::span<std::byte> staged = worker.stage_for(worker.inputs[index]);
            copy_part(box, size_of(element), sources[index].data(), box_of(shape), staged.data(), box);
            worker.inputs[index].write(staged);
        }
        worker.network.run(progress);
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            const auto& [element, shape] = outputs[index].type;
            const auto [box, kept] = place_tile(grid, tile, shape, output_tracks[index]);
            const Memory result = worker.network.output(outputs[index].name);
            const std::span<std::byte> staged = worker.stage_for(result);
            result.read(staged);
            copy_part(kept, size_of(element), staged.data(), box, targets[index].data(), box_of(shape));
        }
    }

    void run(const Sources& sources, const Targets& targets, const Progress& progress) {
        std::atomic<std::size_t> next = 0;
        std::atomic<std::size_t> done = 0;
        const auto work = [&](Worker& worker, const Progress& within_tile) {
            try {
                for (std::size_t tile = next++; tile < tile_count(); tile = next++, ++done)
                    run_tile(worker, tile, sources, targets, within_tile);
            } catch (...) {
                next = tile_count();  // The others stop after their present tiles.
                throw;
            }
        };
        // The caller's thread runs the first engine, so that `progress` is called only on that thread.
        const Progress overall = [&](double fraction) {
            return fraction == 1 ||
                   progress((static_cast<double>(done) + fraction) / static_cast<double>(tile_count()));
        };
        std::vector<std::future<void>> others;
        for (Worker& worker : std::span(workers).subspan(1))
            others.push_back(std::async(std::launch::async, work, std::ref(worker), Progress()));
        work(workers.front(), progress ? overall : Progress());
        for (std::future<void>& other : others) other.get();
        if (progress) progress(1);
    }

    Grid grid;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::vector<std::optional<Tracks>> input_tracks;
    std::vector<Tracks> output_tracks;
    std::vector<Worker> workers;
};

TiledNetwork::TiledNetwork(const std::vector<Engine>& engines, const Topology& topology,
                           std::int64_t memory_limit, const CompileOptions& options)
    : impl_(std::make_unique<Impl>(engines, topology, memory_limit, options)) {}
TiledNetwork::TiledNetwork(TiledNetwork&& other) noexcept = default;
TiledNetwork& TiledNetwork::operator=(TiledNetwork&& other) noexcept = default;
TiledNetwork::~TiledNetwork() = default;

const std::vector<Port>& TiledNetwork::inputs() const { return impl_->inputs; }
const std::vector<Port>& TiledNetwork::outputs() const { return impl_->outputs; }
std::size_t TiledNetwork::tile_count() const { return impl_->tile_count(); }

void TiledNetwork::run(const Sources& inputs, const Targets& outputs, const Progress& progress) {
    check_lengths(impl_->inputs, "input", inputs);
    check_lengths(impl_->outputs, "output", outputs);
    impl_->run(inputs, outputs, progress);
}

}  // namespace clarion
