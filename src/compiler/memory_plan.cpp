#include "compiler/memory_plan.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

#include <numeric>
#include <set>

namespace clarion {
namespace {

std::int64_t peak_of(const std::vector<Lifetime>& lifetimes) {
    std::map<std::size_t, std::int64_t> changes;
    for (const auto& [bytes, first, last] : lifetimes) {
        changes[first] += bytes;
        changes[last + 1] -= bytes;
    }
    std::int64_t live = 0;
    std::int64_t peak = 0;
    for (const auto& change : changes) peak = std::max(peak, live += change.second);
    return peak;
}

/// The pairs among live tensors grow with the square of their number. So beyond this many, those that will
/// live longest share their bytes with nobody.
constexpr std::size_t most_live = 256;

/// For each lifetime, the others that are in use at some step of it. It is incomplete for those that it adds
/// to `unshared`.
std::vector<std::vector<std::size_t>> find_overlaps(const std::vector<Lifetime>& lifetimes,
                                                    std::vector<std::size_t> indices,
                                                    std::set<std::size_t>& unshared) {
    std::ranges::stable_sort(indices, {}, [&](std::size_t index) { return lifetimes[index].first; });
    std::vector<std::vector<std::size_t>> overlaps(lifetimes.size());
    std::vector<std::size_t> live;
    for (const std::size_t index : indices) {
        std::erase_if(live,
                      [&](std::size_t other) { return lifetimes[other].last < lifetimes[index].first; });
        for (const std::size_t other : live) overlaps[other].push_back(index);
        overlaps[index] = live;
        live.push_back(index);
        if (live.size() <= most_live) continue;
        const auto longest =
            std::ranges::max_element(live, {}, [&](std::size_t each) { return lifetimes[each].last; });
        unshared.insert(*longest);
        live.erase(longest);
    }
    return overlaps;
}

struct Extent {
    std::size_t block;
    std::int64_t begin;
    std::int64_t end;

    auto operator<=>(const Extent&) const = default;
};

MemoryPlan::Place first_gap(std::vector<Extent> taken, std::int64_t bytes, std::int64_t largest_block) {
    std::ranges::sort(taken);
    MemoryPlan::Place place;
    for (const Extent& extent : taken) {
        if (extent.block < place.block) continue;
        if (extent.block > place.block || place.offset + bytes <= extent.begin) break;
        place.offset = std::max(place.offset, round_up(extent.end, buffer_alignment));
        if (place.offset + bytes > largest_block) place = {place.block + 1, 0};
    }
    return place;
}

}  // namespace

MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes, std::int64_t largest_block,
                       const std::vector<std::vector<std::size_t>>& rivals) {
    std::vector<std::size_t> largest_first(lifetimes.size());
    std::iota(largest_first.begin(), largest_first.end(), 0);
    std::erase_if(largest_first, [&](std::size_t index) { return lifetimes[index].bytes == 0; });
    std::set<std::size_t> unshared;
    auto overlaps = find_overlaps(lifetimes, largest_first, unshared);
    for (std::size_t index = 0; index < rivals.size(); ++index) {
        for (const std::size_t rival : rivals[index]) {
            overlaps[index].push_back(rival);
            overlaps[rival].push_back(index);
        }
    }
    std::ranges::stable_sort(largest_first, std::greater{},
                             [&](std::size_t index) { return lifetimes[index].bytes; });
    std::ranges::stable_partition(largest_first,
                                  [&](std::size_t index) { return !unshared.contains(index); });

    MemoryPlan plan{std::vector<MemoryPlan::Place>(lifetimes.size()), {0}, peak_of(lifetimes)};
    std::vector<std::optional<Extent>> extents(lifetimes.size());
    for (const std::size_t index : largest_first) {
        const std::int64_t bytes = lifetimes[index].bytes;
        if (bytes > largest_block)
            fail(ErrorCode::out_of_memory,
                 "a tensor needs {} bytes, but the device allocates at most {} at once", bytes,
                 largest_block);
        std::vector<Extent> taken;
        if (unshared.contains(index)) {
            for (std::size_t block = 0; block < plan.blocks.size(); ++block)
                taken.push_back({block, 0, plan.blocks[block]});
        } else {
            for (const std::size_t other : overlaps[index])
                if (extents[other]) taken.push_back(*extents[other]);
        }
        const auto [block, offset] = plan.places[index] = first_gap(std::move(taken), bytes, largest_block);
        extents[index] = {block, offset, offset + bytes};
        plan.blocks.resize(std::max(plan.blocks.size(), block + 1));
        plan.blocks[block] = std::max(plan.blocks[block], offset + bytes);
    }
    return plan;
}

std::vector<Lifetime> arena_lifetimes(const CompiledProgram& program, const Bindings& bindings) {
    const std::vector<Step>& steps = program.steps;
    std::vector<Lifetime> lifetimes(program.buffers.size());
    std::vector<bool> seen(program.buffers.size());
    for (std::size_t step = 0; step < steps.size(); ++step) {
        for (const Reference& pointer : steps[step].pointers) {
            const Buffer& buffer = program.buffers[pointer.buffer];
            if (buffer.pool != Buffer::Pool::arena) continue;
            if (!seen[pointer.buffer])
                lifetimes[pointer.buffer] = {buffer.bytes.substitute(bindings).value(), step};
            seen[pointer.buffer] = true;
            lifetimes[pointer.buffer].last = program.reuses_memory ? step : steps.size();
        }
    }
    return lifetimes;
}

}  // namespace clarion
