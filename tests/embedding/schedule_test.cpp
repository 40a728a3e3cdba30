// On random graphs, no two steps that may overlap in time touch the same byte of the arena with one of them
// writing. Both the order of the steps and their bytes are worked out here afresh.

#include "compiler/compiler.hpp"
#include "compiler/memory_plan.hpp"
#include "compiler/queue_plan.hpp"
#include "core/utility.hpp"

#include <gtest/gtest.h>

#include <random>

namespace clarion {
namespace {

constexpr std::int64_t side = 6;

Topology random_topology(std::mt19937& random) {
    Topology topology;
    std::vector<Value> values{topology.add("x", Input{ElementType::f32, {side, side}})};
    const auto any = [&] {
        return values[values.size() - 1 - random() % std::min<std::size_t>(values.size(), 6)];
    };
    const auto add = [&](const Primitive& primitive, const std::vector<Value>& inputs) {
        return topology.add("", primitive, inputs);
    };
    for (int count = 0; count < 24; ++count) {
        const std::int64_t axis = random() % 2;
        switch (random() % 6) {
            case 0: values.push_back(add(MatMul{}, {any(), any()})); break;
            case 1: values.push_back(add(Softmax{axis}, {any()})); break;
            case 2: values.push_back(add(Pointwise{Function::add}, {any(), any()})); break;
            case 3: values.push_back(add(Permute{{1, 0}}, {any()})); break;
            case 4:
                values.push_back(add(Slice{axis, side / 2, side}, {add(Concat{axis}, {any(), any()})}));
                break;
            default:
                values.push_back(
                    add(Pointwise{Function::multiply}, {any(), add(Reduce{.axes = {axis}}, {any()})}));
        }
    }
    for (int output = 0; output < 4; ++output)
        topology.add_output(std::to_string(output), values[values.size() - 1 - 2 * output]);
    return topology;
}

/// For each step, all that are sure to end before it starts.
std::vector<std::set<std::size_t>> predecessors_in(const QueuePlan& schedule) {
    std::vector<std::set<std::size_t>> all;
    std::map<std::size_t, std::size_t> last_on_queue;
    for (const QueuePlan::Entry& entry : schedule.entries) {
        std::vector<std::size_t> direct = entry.waits;
        if (schedule.mode != QueueMode::out_of_order && last_on_queue.contains(entry.queue))
            direct.push_back(last_on_queue[entry.queue]);
        last_on_queue[entry.queue] = all.size();
        std::set<std::size_t> found(direct.begin(), direct.end());
        for (const std::size_t step : direct) found.insert(all[step].begin(), all[step].end());
        all.push_back(found);
    }
    return all;
}

std::vector<std::int64_t> elements_of(const Layout& layout) {
    std::vector<std::int64_t> places{layout.offset.value()};
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis)
        for (const std::int64_t place : std::vector(places))
            for (std::int64_t index = 1; index < layout.shape[axis].value(); ++index)
                places.push_back(place + index * layout.strides[axis].value());
    return places;
}

/// The arena's words that a step touches, and whether it writes them.
std::map<std::int64_t, bool> words_of(const Step& step, const CompiledProgram& program,
                                      const MemoryPlan& plan) {
    std::map<std::int64_t, bool> words;
    for (std::size_t index = 0; index < step.pointers.size(); ++index) {
        const auto [buffer, offset] = step.pointers[index];
        if (program.buffers[buffer].pool != Buffer::Pool::arena) continue;
        using Kind = KernelPlan::Target::Kind;
        const auto [kind, port] = step.selected.plan.targets[index];
        const Layout all = Layout::row_major({ElementType::f32, {program.buffers[buffer].bytes.value() / 4}});
        const Layout& layout = kind == Kind::input    ? step.selected.plan.inputs[port]
                               : kind == Kind::output ? step.selected.problem->output
                                                      : all;
        for (const std::int64_t element : elements_of(layout))
            words[(plan.places[buffer].offset + offset) / 4 + element] |= kind != Kind::input;
    }
    return words;
}

struct Findings {
    int overlapping_pairs = 0;
    int races = 0;
};

Findings examine(QueueMode mode, bool heeds_rivals) {
    Findings findings;
    const Target target{
        {.compute_units = 4, .max_items = 256, .local_bytes = 32 << 10, .max_allocation = 1 << 30}};
    for (unsigned seed = 0; seed < 60; ++seed) {
        std::mt19937 random(seed);
        const CompileOptions options{.queue = mode};
        const CompiledProgram program = compile(random_topology(random), target, options);
        QueuePlan schedule = plan_queues(program, options);
        if (!heeds_rivals) schedule.rivals.clear();
        const MemoryPlan plan = plan_memory(arena_lifetimes(program, {}), 1 << 30, schedule.rivals);
        const auto words =
            map(program.steps, [&](const Step& step) { return words_of(step, program, plan); });
        const auto predecessors = predecessors_in(schedule);
        for (std::size_t later = 0; later < words.size(); ++later) {
            for (const std::size_t awaited : schedule.entries[later].waits)
                EXPECT_TRUE(schedule.entries[awaited].is_awaited) << "seed " << seed;
            for (std::size_t earlier = 0; earlier < later; ++earlier) {
                if (predecessors[later].contains(earlier)) continue;
                ++findings.overlapping_pairs;
                findings.races += std::ranges::any_of(words[later], [&](const auto& word) {
                    return words[earlier].contains(word.first) &&
                           (word.second || words[earlier].at(word.first));
                });
            }
        }
    }
    return findings;
}

TEST(Schedules, OneQueueInOrderOverlapsNothing) {
    EXPECT_EQ(examine(QueueMode::in_order, true).overlapping_pairs, 0);
}

TEST(Schedules, StepsThatOverlapNeverRace) {
    for (const QueueMode mode : {QueueMode::multi, QueueMode::out_of_order}) {
        const Findings findings = examine(mode, true);
        EXPECT_GT(findings.overlapping_pairs, 500);
        EXPECT_EQ(findings.races, 0);
    }
}

TEST(Schedules, AMemoryPlanThatIgnoredThemWouldRace) {
    EXPECT_GT(examine(QueueMode::out_of_order, false).races, 0);
}

}  // namespace
}  // namespace clarion
