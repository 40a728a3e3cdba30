#include "compiler/assemble.hpp"

#include "compiler/memory_plan.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/program_source.hpp"

#include <ranges>
#include <utility>

namespace clarion {
namespace {

using Pool = Buffer::Pool;

class Assembler {
public:
    Assembler(const Graph& graph, const Target& target)
        : graph_(graph), target_(target), owners_(constant_owners(graph)), places_(graph.storage.size()) {}

    CompiledProgram run() {
        place_ports();
        place_constants();
        for (const Node& node : graph_.nodes) {
            note_extent(node);
            if (node.is_constant && !is_prepared(node)) continue;
            if (const auto* constant = node.as<Constant>())
                program_.preparation.uploads.push_back(
                    {constant->value, place_of(node.output()), program_.preparation.steps.size()});
            if (node.kernel)
                (node.is_constant ? program_.preparation.steps : program_.steps)
                    .push_back(step_of(node, *node.kernel));
            if (node.kernel && !node.is_constant) program_.nodes.push_back(node.kernel->info);
        }
        std::set<std::string> known_guards;
        for (const Guard& guard : graph_.guards.open)
            if (known_guards.insert(guard.margin.to_string()).second) program_.guards.push_back(guard);
        mark_needed_inputs();
        return std::move(program_);
    }

private:
    void place_ports() {
        for (const Result* input : graph_.inputs) {
            places_[*input->storage] =
                program_.add_buffer({Pool::input, input->layout.bytes(), program_.inputs.size()});
            program_.inputs.push_back({input->producer->name, input->type()});
        }
        for (const auto& [port, result] : graph_.outputs) {
            places_[*result->storage] =
                program_.add_buffer({Pool::output, result->layout.bytes(), program_.outputs.size()});
            program_.outputs.push_back({port.name, result->type()});
        }
    }

    /// Weights count even if they were prepared before, since the steps read them.
    void note_extent(const Node& node) {
        if (node.is<Input>() && node.output().users.empty()) return;
        for (const Result& result : node.outputs) {
            const Dimension extent = element_count(result.shape());
            if (known_extents_.insert(extent.to_string()).second) program_.extents.push_back(extent);
        }
    }

    /// What a run reads are the weights. Whatever else the preparation needs is staging.
    void place_constants() {
        std::set<std::size_t> weights;
        for (const Node& node : std::views::reverse(graph_.nodes)) {
            if (node.is_constant ? !is_prepared(node) : !node.kernel) continue;
            for (const Result* input : node.inputs) {
                const std::size_t storage = *input->storage;
                if (!owners_[storage] || place_held(storage)) continue;
                prepared_.insert(storage);
                if (!node.is_constant) weights.insert(storage);
            }
        }
        place_weights(weights);
        place_staging();
    }

    bool is_prepared(const Node& node) const {
        return std::ranges::any_of(node.outputs,
                                   [&](const Result& result) { return prepared_.contains(*result.storage); });
    }

    /// False unless the device holds the storage's contents already.
    bool place_held(std::size_t storage) {
        const Result& owner = *owners_[storage];
        const auto held = target_.weights ? target_.weights->find(owner.recipe, owner.layout) : std::nullopt;
        if (!held) return false;
        const auto [block, is_new] = held_blocks_.emplace(held->block, program_.buffers.size());
        if (is_new) program_.add_buffer({Pool::weights, 0, held->block});
        places_[storage] = {block->second, held->offset};
        return true;
    }

    /// They lie end to end, in new blocks.
    void place_weights(const std::set<std::size_t>& weights) {
        std::size_t next_block = target_.weights ? target_.weights->block_count : 0;
        std::optional<Reference> end;
        for (const std::size_t storage : weights) {
            const std::int64_t bytes = graph_.storage[storage].value();
            if (!end || end->offset + bytes > target_.device.max_allocation)
                end = program_.add_buffer({Pool::weights, 0, next_block++});
            places_[storage] = end;
            const Result& owner = *owners_[storage];
            program_.weights.insert({owner.recipe, {owner.layout, {next_block - 1, end->offset}}});
            program_.buffers[end->buffer].bytes = end->offset + bytes;
            end->offset = round_up(end->offset + bytes, buffer_alignment);
        }
    }

    /// Its bytes are reused.
    void place_staging() {
        std::map<std::size_t, Lifetime> staged;
        for (std::size_t time = 0; const Node& node : graph_.nodes) {
            ++time;
            if (!node.is_constant || !is_prepared(node)) continue;
            const auto use = [&](const Result& result) {
                if (places_[*result.storage]) return;
                const Lifetime first_use{graph_.storage[*result.storage].value(), time};
                staged.emplace(*result.storage, first_use).first->second.last = time;
            };
            for (const Result* input : node.inputs) use(*input);
            std::ranges::for_each(node.outputs, use);
        }
        const MemoryPlan plan = plan_memory(map(staged, [](const auto& entry) { return entry.second; }),
                                            target_.device.max_allocation);
        const auto blocks =
            map(plan.blocks, [&](std::int64_t bytes) { return program_.add_buffer({Pool::staging, bytes}); });
        for (auto place = plan.places.begin(); const auto& entry : staged) {
            places_[entry.first] = {blocks[place->block].buffer, place->offset};
            ++place;
        }
    }

    Reference place_of(const Result& result) {
        std::optional<Reference>& place = places_[*result.storage];
        if (!place) place = program_.add_buffer({Pool::arena, graph_.storage[*result.storage]});
        return *place;
    }

    Step step_of(const Node& node, const SelectedKernel& kernel) {
        const auto inputs = map(node.inputs, [&](const Result* input) { return place_of(*input); });
        const auto outputs = map(node.outputs, [&](const Result& output) { return place_of(output); });
        Step step = program_.make_step(kernel, inputs, outputs, node.is_constant);
        step.nodes = {node.id};
        if (!kernel.plan.headroom.is_non_negative())
            program_.guards.push_back({kernel.plan.headroom, "a kernel was planned for smaller sizes"});
        return step;
    }

    /// An input that nothing reads may still be the only one to give a symbol its value.
    void mark_needed_inputs() {
        std::set<std::string> unbound;
        for (const Dimension& extent : program_.extents) unbound.merge(extent.symbols());
        for (const Guard& guard : program_.guards) unbound.merge(guard.margin.symbols());
        for (const Step& step : program_.steps)
            for (const Dimension& size : step.selected.plan.sizes) unbound.merge(size.symbols());
        for (const Port& output : program_.outputs)
            for (const Dimension& size : output.type.shape) unbound.merge(size.symbols());

        const auto binds_more = [&](const Result* input) {
            std::size_t bound = 0;
            for (const Dimension& size : input->shape())
                bound += unbound.erase(size.symbol_name().value_or(""));
            return bound > 0;
        };
        for (const Result* input : graph_.inputs)
            if (!input->users.empty()) binds_more(input);
        program_.needs_input = map(
            graph_.inputs, [&](const Result* input) { return !input->users.empty() || binds_more(input); });
        if (!unbound.empty())
            fail(ErrorCode::invalid_argument, "the symbol '{}' is not a size of any input", *unbound.begin());
    }

    const Graph& graph_;
    const Target& target_;
    CompiledProgram program_;
    /// The storage that the preparation must fill.
    std::set<std::size_t> prepared_;
    /// The buffer of each block of weights that was there before.
    std::map<std::size_t, std::size_t> held_blocks_;
    /// These two are by storage.
    std::vector<const Result*> owners_;
    std::vector<std::optional<Reference>> places_;
    std::set<std::string> known_extents_;
};

}  // namespace

void write_kernels(CompiledProgram& program) {
    std::map<std::string, std::size_t> numbers;
    for (std::vector<Step>* steps : {&program.preparation.steps, &program.steps}) {
        for (Step& step : *steps) {
            KernelCode code = kernel_code(step.selected.plan.source);
            const std::string identity =
                code.entry_point + (code.stands_alone ? code.options + code.text : "");
            step.kernel = numbers.emplace(identity, program.kernels.size()).first->second;
            if (step.kernel == program.kernels.size()) program.kernels.push_back(std::move(code));
        }
    }
}

CompiledProgram assemble(const Graph& graph, const Target& target) { return Assembler(graph, target).run(); }

}  // namespace clarion
