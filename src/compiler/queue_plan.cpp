// Within a run, each byte of a buffer is written by one step, before any step reads it. So a step depends
// only on the earlier writers of what it reads: those that fill different slices of a concat may overlap.
// Memory reuse adds no dependencies, since buffers share bytes only where these orders already keep them
// apart.

#include "compiler/queue_plan.hpp"

#include "core/errors.hpp"
#include "core/ports.hpp"
#include "core/utility.hpp"

#include <ranges>

namespace clarion {
namespace {

using Steps = std::vector<std::size_t>;

/// More queues than this cost the host more than their overlap gains.
constexpr std::size_t most_queues = 4;

/// The steps that touch a buffer, in processing order.
struct Uses {
    Steps all;
    Steps readers;
    Steps writers;
};

class QueuePlanner {
public:
    QueuePlanner(const CompiledProgram& program, QueueMode mode)
        : program_(program), plan_{.mode = mode}, uses_(program.buffers.size()) {
        plan_.entries.resize(program.steps.size());
        plan_.rivals.resize(program.buffers.size());
    }

    QueuePlan run(const std::map<std::string, std::string>& states) {
        for (std::size_t step = 0; step < program_.steps.size(); ++step) {
            const std::set<std::size_t> producers = note_uses(step);
            if (plan_.mode != QueueMode::in_order) place(step, producers);
        }
        if (plan_.mode != QueueMode::in_order) find_rivals();
        for (const auto& [input, output] : states) add_state(input, output);
        return std::move(plan_);
    }

private:
    /// True if `earlier` is sure to end before `later` starts.
    bool precedes(std::size_t earlier, std::size_t later) const {
        return earlier < later && (plan_.mode == QueueMode::in_order || ancestors_[later][earlier]);
    }

    /// Gives the steps whose results this one reads.
    std::set<std::size_t> note_uses(std::size_t index) {
        const Step& step = program_.steps[index];
        std::set<std::size_t> producers;
        for (std::size_t pointer = 0; pointer < step.pointers.size(); ++pointer) {
            Uses& uses = uses_[step.pointers[pointer].buffer];
            const bool writes = step.selected.plan.source.pointers[pointer].is_written;
            // A megakernel has one pointer for all that it does to a buffer.
            if (!writes || step.nodes.size() > 1) {
                producers.insert(uses.writers.begin(), uses.writers.end());
                uses.readers.push_back(index);
            }
            if (writes) uses.writers.push_back(index);
            uses.all.push_back(index);
        }
        producers.erase(index);
        return producers;
    }

    void place(std::size_t step, const std::set<std::size_t>& producers) {
        QueuePlan::Entry& entry = plan_.entries[step];
        ancestors_.emplace_back(step);
        if (plan_.mode == QueueMode::multi) {
            entry.queue = choose_queue(producers);
            if (entry.queue < tails_.size()) follow(step, tails_[entry.queue]);
            tails_.resize(std::max(tails_.size(), entry.queue + 1));
            tails_[entry.queue] = step;
            plan_.queue_count = tails_.size();
        }
        for (const std::size_t producer : std::views::reverse(producers)) {
            if (precedes(producer, step)) continue;
            follow(step, producer);
            entry.waits.push_back(producer);
            plan_.entries[producer].is_awaited = true;
        }
    }

    void follow(std::size_t step, std::size_t earlier) {
        ancestors_[step][earlier] = true;
        for (std::size_t other = 0; other < earlier; ++other)
            if (ancestors_[earlier][other]) ancestors_[step][other] = true;
    }

    /// The first queue whose last step this one has to wait for anyway, else a new one, else the stalest.
    std::size_t choose_queue(const std::set<std::size_t>& producers) const {
        const auto is_needed = [&](std::size_t tail) {
            return std::ranges::any_of(
                producers, [&](std::size_t each) { return each == tail || precedes(tail, each); });
        };
        auto queue = std::ranges::find_if(tails_, [&](std::size_t tail) { return producers.contains(tail); });
        if (queue == tails_.end()) queue = std::ranges::find_if(tails_, is_needed);
        if (queue == tails_.end() && tails_.size() == most_queues) queue = std::ranges::min_element(tails_);
        return queue - tails_.begin();
    }

    bool all_precede(const Steps& earlier, const Steps& later) const {
        return std::ranges::all_of(earlier, [&](std::size_t first) {
            return std::ranges::all_of(later, [&](std::size_t second) { return precedes(first, second); });
        });
    }

    void find_rivals() {
        std::vector<std::size_t> arena;
        for (std::size_t buffer = 0; buffer < uses_.size(); ++buffer)
            if (program_.buffers[buffer].pool == Buffer::Pool::arena && !uses_[buffer].all.empty())
                arena.push_back(buffer);
        for (const std::size_t buffer : arena)
            for (const std::size_t other : arena)
                if (uses_[buffer].all.back() < uses_[other].all.front() &&
                    !all_precede(uses_[buffer].all, uses_[other].all))
                    plan_.rivals[buffer].push_back(other);
    }

    std::size_t buffer_of(Buffer::Pool pool, std::size_t port) const {
        const auto is_it = [&](const Buffer& buffer) { return buffer.pool == pool && buffer.port == port; };
        return std::ranges::find_if(program_.buffers, is_it) - program_.buffers.begin();
    }

    /// True if each work-item reads only those elements of the buffer that it then replaces.
    static bool maps_in_place(const Step& step, std::size_t buffer) {
        if (step.nodes.size() > 1 ||
            !std::holds_alternative<Pointwise>(step.selected.problem->operation.primitive))
            return false;
        const KernelPlan& plan = step.selected.plan;
        for (std::size_t pointer = 0; pointer < step.pointers.size(); ++pointer)
            if (step.pointers[pointer].buffer == buffer &&
                plan.inputs[plan.targets[pointer].index] != step.selected.problem->output)
                return false;
        return true;
    }

    void add_state(const std::string& input_name, const std::string& output_name) {
        const std::size_t input = find_port(program_.inputs, "input", input_name);
        const std::size_t output = find_port(program_.outputs, "output", output_name);
        const TensorType& type = program_.inputs[input].type;
        require(is_constant(type.shape), "the state '{}' needs a constant shape, not {}", input_name,
                type.shape);
        require(type == program_.outputs[output].type, "the state '{}' is {}, but the output '{}' is {}",
                input_name, type, output_name, program_.outputs[output].type);
        for (const QueuePlan::State& other : plan_.states)
            require(other.output != output, "the output '{}' goes to two states", output_name);

        const std::size_t old_value = buffer_of(Buffer::Pool::input, input);
        bool is_in_place = true;
        for (const std::size_t reader : uses_[old_value].readers)
            for (const std::size_t writer : uses_[buffer_of(Buffer::Pool::output, output)].writers)
                is_in_place &= reader == writer ? maps_in_place(program_.steps[reader], old_value)
                                                : precedes(reader, writer);
        plan_.states.push_back({input, output, is_in_place});
    }

    const CompiledProgram& program_;
    QueuePlan plan_;
    /// By buffer.
    std::vector<Uses> uses_;
    /// For each step, which of the earlier ones precede it. In order, all do, and this stays empty.
    std::vector<std::vector<bool>> ancestors_;
    /// The last step on each queue so far.
    Steps tails_;
};

}  // namespace

QueuePlan plan_queues(const CompiledProgram& program, const CompileOptions& options) {
    return QueuePlanner(program, options.queue).run(options.states);
}

}  // namespace clarion
