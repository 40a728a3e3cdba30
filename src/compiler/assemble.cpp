#include "compiler/assemble.hpp"

#include "compiler/memory_plan.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/program_source.hpp"

#include <utility>

namespace clarion {
namespace {

using Pool = Buffer::Pool;

class Assembler {
public:
    Assembler(const Graph& graph, const DeviceProfile& device)
        : graph_(graph), device_(device), places_(graph.storage.size()) {}

    CompiledProgram run() {
        place_ports();
        place_constants();
        for (const Node& node : graph_.nodes) {
            if (const auto* constant = node.as<Constant>())
                program_.preparation.uploads.push_back(
                    {constant->value, place_of(node.output()), program_.preparation.steps.size()});
            if (node.kernel)
                (node.is_constant ? program_.preparation.steps : program_.steps)
                    .push_back(step_of(node, *node.kernel));
            if (node.single_item_kernel)
                program_.single_item_steps.push_back(step_of(node, *node.single_item_kernel));
            if (node.kernel && !node.is_constant) program_.nodes.push_back(node.kernel->info);
            if (node.is<Input>() && node.output().users.empty()) continue;
            const Dimension extent = element_count(node.output().shape());
            if (known_extents_.insert(extent.to_string()).second) program_.extents.push_back(extent);
        }
        std::set<std::string> known_guards;
        for (const Guard& guard : graph_.guards.open)
            if (known_guards.insert(guard.margin.to_string()).second) program_.guards.push_back(guard);
        program_.single_item = graph_.single_item;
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

    /// What a run reads are the weights, which lie end to end. The rest is staging, which is reused.
    void place_constants() {
        std::vector<Lifetime> staged(places_.size());
        std::set<std::size_t> constants;
        std::set<std::size_t> weights;
        for (std::size_t time = 0; const Node& node : graph_.nodes) {
            for (const Result& result : node.outputs)
                if (node.is_constant && constants.insert(*result.storage).second)
                    staged[*result.storage] = {graph_.storage[*result.storage].value(), time, time};
            for (const Result* input : node.inputs) {
                if (!constants.contains(*input->storage)) continue;
                staged[*input->storage].last = time;
                if (!node.is_constant) weights.insert(*input->storage);
            }
            for (const Result& result : node.outputs) staged[*result.storage].last = time;
            ++time;
        }

        std::optional<Reference> end;
        for (const std::size_t storage : weights) {
            const std::int64_t bytes = std::exchange(staged[storage].bytes, 0);
            if (!end || end->offset + bytes > device_.max_allocation)
                end = program_.add_buffer({Pool::weights});
            places_[storage] = end;
            program_.buffers[end->buffer].bytes = end->offset + bytes;
            end->offset = round_up(end->offset + bytes, buffer_alignment);
        }
        const MemoryPlan plan = plan_memory(staged, device_.max_allocation);
        const auto blocks =
            map(plan.blocks, [&](std::int64_t bytes) { return program_.add_buffer({Pool::staging, bytes}); });
        for (const std::size_t storage : constants)
            if (!places_[storage])
                places_[storage] = {blocks[plan.places[storage].block].buffer, plan.places[storage].offset};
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
    const DeviceProfile& device_;
    CompiledProgram program_;
    /// By storage.
    std::vector<std::optional<Reference>> places_;
    std::set<std::string> known_extents_;
};

}  // namespace

void write_kernels(CompiledProgram& program) {
    std::map<std::string, std::size_t> numbers;
    for (std::vector<Step>* steps :
         {&program.preparation.steps, &program.steps, &program.single_item_steps}) {
        for (Step& step : *steps) {
            KernelCode code = kernel_code(step.selected.plan.source);
            const std::string identity =
                code.entry_point + (code.stands_alone ? code.options + code.text : "");
            step.kernel = numbers.emplace(identity, program.kernels.size()).first->second;
            if (step.kernel == program.kernels.size()) program.kernels.push_back(std::move(code));
        }
    }
}

CompiledProgram assemble(const Graph& graph, const DeviceProfile& device) {
    return Assembler(graph, device).run();
}

}  // namespace clarion
