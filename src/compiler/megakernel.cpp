#include "compiler/megakernel.hpp"

#include "compiler/memory_plan.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/megakernel_source.hpp"

namespace clarion {
namespace {

using Pool = Buffer::Pool;

/// Keeps a megakernel's table below half of the 64 KiB of constant memory.
constexpr std::size_t most_stages = 384;
constexpr std::int64_t largest_offset = std::int64_t{1} << 31;

bool is_stage(const Step& step, const DeviceProfile& device) {
    return step.selected.problem->in_megakernel && can_be_stage(step.selected.plan, device);
}

/// The pointer of a megakernel through which its stages reach a place. A large buffer has several.
Reference base_of(const Reference& place) {
    return {place.buffer, place.offset / largest_offset * largest_offset};
}

/// Gives each step the earliest phase after those that write what it touches, or touch what it writes.
std::vector<std::size_t> phases_of(std::span<const Step> steps, const std::vector<Buffer>& buffers) {
    /// The first phases that may read and write a buffer.
    struct Access {
        std::size_t read = 0;
        std::size_t write = 0;
    };
    std::map<std::size_t, Access> earliest;
    return map(steps, [&](const Step& step) {
        std::map<std::size_t, bool> writes;
        for (std::size_t index = 0; index < step.pointers.size(); ++index)
            if (buffers[step.pointers[index].buffer].pool != Pool::counters)
                writes[step.pointers[index].buffer] |= step.selected.plan.source.pointers[index].is_written;
        std::size_t phase = 0;
        for (const auto& [buffer, is_written] : writes)
            phase = std::max(phase, is_written ? earliest[buffer].write : earliest[buffer].read);
        for (const auto& [buffer, is_written] : writes) {
            earliest[buffer].write = std::max(earliest[buffer].write, phase + 1);
            if (is_written) earliest[buffer].read = phase + 1;
        }
        return phase;
    });
}

class StepMerger {
public:
    StepMerger(CompiledProgram& program, std::vector<Step>& steps, const DeviceProfile& device)
        : program_(program), steps_(steps), device_(device), spans_(program.buffers.size()) {
        for (std::size_t step = 0; step < steps.size(); ++step)
            for (const Reference& pointer : steps[step].pointers) spans_[pointer.buffer].include(step);
    }

    void run() {
        std::vector<Step> merged;
        for (std::size_t begin = 0, end = 0; begin < steps_.size(); begin = end) {
            end = end_of_megakernel(begin);
            merged.push_back(end - begin > 1 ? merge(begin, end) : steps_[begin]);
        }
        steps_ = std::move(merged);
    }

private:
    /// The steps, or the phases, that use a buffer first and last.
    struct Span {
        void include(std::size_t use) { *this = {std::min(first, use), std::max(last, use)}; }

        std::size_t first = SIZE_MAX;
        std::size_t last = 0;
    };

    /// True for a tensor that only these steps see. All such share one workspace.
    bool is_inner(std::size_t buffer, std::size_t begin, std::size_t end) const {
        return program_.buffers[buffer].pool == Pool::arena && spans_[buffer].first >= begin &&
               spans_[buffer].last < end;
    }

    std::size_t end_of_megakernel(std::size_t begin) const {
        std::set<std::pair<std::size_t, std::int64_t>> outer;
        std::set<std::string> sizes;
        std::size_t end = begin;
        for (; end < steps_.size() && end - begin < most_stages && is_stage(steps_[end], device_); ++end) {
            for (const Reference& pointer : steps_[end].pointers)
                outer.emplace(pointer.buffer, base_of(pointer).offset);
            for (const Dimension& size : steps_[end].selected.plan.sizes) sizes.insert(size.to_string());
            std::erase_if(outer, [&](const auto& base) { return is_inner(base.first, begin, end + 1); });
            if (outer.size() + sizes.size() >= most_megakernel_bases) break;
        }
        return std::max(end, begin + 1);
    }

    /// Gives each inner tensor its place in a new buffer.
    std::map<std::size_t, Reference> plan_workspace(std::size_t begin, std::size_t end,
                                                    const std::vector<std::size_t>& phases) {
        std::map<std::size_t, Span> lives;
        for (std::size_t step = begin; step < end; ++step)
            for (const Reference& pointer : steps_[step].pointers)
                if (is_inner(pointer.buffer, begin, end)) lives[pointer.buffer].include(phases[step - begin]);
        const auto lifetime_of = [&](const auto& life) {
            return Lifetime{program_.buffers[life.first].bytes.value(), life.second.first,
                            program_.reuses_memory ? life.second.last : std::ranges::max(phases)};
        };
        const MemoryPlan plan =
            plan_memory(map(lives, lifetime_of), std::min(device_.max_allocation, largest_offset));
        std::map<std::size_t, Reference> places;
        for (const auto& life : lives) {
            const auto [block, offset] = plan.places[places.size()];
            places[life.first] = {program_.buffers.size() + block, offset};
        }
        for (const std::int64_t bytes : plan.blocks) program_.buffers.push_back({Pool::arena, bytes});
        return places;
    }

    Step merge(std::size_t begin, std::size_t end) {
        const std::span<const Step> steps = std::span(steps_).subspan(begin, end - begin);
        const std::vector<std::size_t> phases = phases_of(steps, program_.buffers);
        const std::map<std::size_t, Reference> inner = plan_workspace(begin, end, phases);
        const auto moved = [&](const Reference& place) {
            return inner.contains(place.buffer) ? inner.at(place.buffer) : place;
        };

        Step megakernel{.selected = steps.back().selected, .output = moved(steps.back().output)};
        std::vector<bool> is_written;
        std::vector<MegakernelStage> stages;
        for (const Step& step : steps) {
            MegakernelStage& stage =
                stages.emplace_back(MegakernelStage{&step.selected.plan, {}, phases[stages.size()]});
            for (const Reference& place : map(step.pointers, moved)) {
                const std::size_t base =
                    std::ranges::find(megakernel.pointers, base_of(place)) - megakernel.pointers.begin();
                if (base == megakernel.pointers.size()) megakernel.pointers.push_back(base_of(place));
                is_written.resize(megakernel.pointers.size());
                if (stage.plan->source.pointers[stage.addresses.size()].is_written) is_written[base] = true;
                stage.addresses.push_back({base, place.offset % largest_offset});
            }
            megakernel.nodes.insert(megakernel.nodes.end(), step.nodes.begin(), step.nodes.end());
        }
        std::ranges::stable_sort(stages, {}, &MegakernelStage::phase);
        megakernel.selected.plan = plan_megakernel(stages, is_written, device_);
        megakernel.selected.info = {
            .name = steps.front().selected.info.name + " to " + steps.back().selected.info.name,
            .primitive = "chain",
            .kernel = "chain",
            .parameters = fmt::format("stages={} phases={} groups={}", steps.size(), stages.back().phase + 1,
                                      megakernel.selected.plan.tiles)};
        megakernel.pointers.push_back(program_.add_counters(megakernel.selected.plan.counters));
        megakernel.pointers.push_back(program_.fault_flag());
        return megakernel;
    }

    CompiledProgram& program_;
    std::vector<Step>& steps_;
    const DeviceProfile& device_;
    std::vector<Span> spans_;
};

}  // namespace

void form_megakernels(CompiledProgram& program, const DeviceProfile& device) {
    StepMerger(program, program.steps, device).run();
}

}  // namespace clarion
