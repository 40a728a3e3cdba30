#include "compiler/compiled_program.hpp"

#include "compiler/memory_plan.hpp"
#include "core/utility.hpp"

#include <utility>

namespace clarion {

Reference CompiledProgram::add_counters(std::int64_t count) {
    auto counters = std::ranges::find(buffers, Buffer::Pool::counters, &Buffer::pool);
    if (counters == buffers.end()) counters = buffers.insert(counters, {Buffer::Pool::counters});
    const Dimension start = std::exchange(counters->bytes, counters->bytes + round_up(count * 4, buffer_alignment));
    return {static_cast<std::size_t>(counters - buffers.begin()), start.value()};
}

Reference CompiledProgram::fault_flag() {
    if (!fault) fault = add_counters(1);
    return *fault;
}

}  // namespace clarion
