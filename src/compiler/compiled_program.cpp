#include "compiler/compiled_program.hpp"

#include "compiler/memory_plan.hpp"
#include "core/utility.hpp"

#include <utility>

namespace clarion {

bool CompiledProgram::serves(const Bindings& bindings) const {
    return std::ranges::all_of(
        guards, [&](const Guard& guard) { return guard.margin.substitute(bindings).is_non_negative(); });
}

Reference CompiledProgram::add_buffer(const Buffer& buffer) {
    buffers.push_back(buffer);
    return {buffers.size() - 1};
}

Reference CompiledProgram::add_counters(std::int64_t count) {
    auto counters = std::ranges::find(buffers, Buffer::Pool::counters, &Buffer::pool);
    if (counters == buffers.end()) counters = buffers.insert(counters, {Buffer::Pool::counters});
    const Dimension start =
        std::exchange(counters->bytes, counters->bytes + round_up(count * 4, buffer_alignment));
    return {static_cast<std::size_t>(counters - buffers.begin()), start.value()};
}

Reference CompiledProgram::fault_flag() {
    if (!fault) fault = add_counters(1);
    return *fault;
}

Step CompiledProgram::make_step(const SelectedKernel& selected, const std::vector<Reference>& reads,
                                const std::vector<Reference>& writes, bool is_preparation) {
    using Kind = KernelPlan::Target::Kind;
    const KernelPlan& plan = selected.plan;
    const auto pointer_of = [&](const KernelPlan::Target& target) {
        if (target.kind == Kind::input) return reads[target.index];
        if (target.kind == Kind::output) return writes[target.index];
        if (target.kind == Kind::workspace)
            return add_buffer(
                {is_preparation ? Buffer::Pool::staging : Buffer::Pool::arena, plan.workspace_bytes});
        if (is_preparation) return add_buffer({Buffer::Pool::staging, (plan.counters + 1) * 4});
        return target.kind == Kind::counters ? add_counters(plan.counters) : fault_flag();
    };
    return {.selected = selected, .pointers = map(plan.targets, pointer_of), .output = writes.front()};
}

}  // namespace clarion
