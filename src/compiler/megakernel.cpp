#include "compiler/megakernel.hpp"

#include "compiler/memory_plan.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/megakernel_source.hpp"

namespace clarion {
namespace {

using Pool = Buffer::Pool;

/// Keeps a megakernel's table below half of the 64 KiB of constant memory.
constexpr std::size_t most_stages = 368;
constexpr std::int64_t largest_offset = std::int64_t{1} << 31;

/// The pointer of a megakernel through which its stages reach a place. A large buffer has several.
Reference base_of(const Reference& place) {
    return {place.buffer, place.offset / largest_offset * largest_offset};
}

/// Gives each step the earliest phase after those that write what it touches, or touch what it writes. The
/// parts of a concat share a buffer, but no bytes.
std::vector<std::size_t> phases_of(std::span<const Step> steps, const std::vector<Buffer>& buffers) {
    /// The first phases that may read and write a buffer, and where in it the last result began.
    struct Access {
        std::size_t read = 0;
        std::size_t write = 0;
        std::optional<Dimension> last_result;
    };
    std::map<std::size_t, Access> earliest;
    return map(steps, [&](const Step& step) {
        const KernelPlan& plan = step.selected.plan;
        const Dimension& start = step.selected.problem->output.offset;
        std::size_t phase = 0;
        for (std::size_t index = 0; index < step.pointers.size(); ++index) {
            const std::size_t buffer = step.pointers[index].buffer;
            const Access& access = earliest[buffer];
            const bool is_further_part = plan.targets[index].kind == KernelPlan::Target::Kind::output &&
                                         access.last_result.value_or(start) != start;
            if (buffers[buffer].pool != Pool::counters && !is_further_part)
                phase = std::max(phase, plan.source.pointers[index].is_written ? access.write : access.read);
        }
        for (std::size_t index = 0; index < step.pointers.size(); ++index) {
            Access& access = earliest[step.pointers[index].buffer];
            access.write = std::max(access.write, phase + 1);
            if (plan.source.pointers[index].is_written) access.read = std::max(access.read, phase + 1);
        }
        earliest[step.output.buffer].last_result = start;
        return phase;
    });
}

/// The steps, or the phases, that use a buffer first and last.
struct Span {
    void include(std::size_t use) { *this = {std::min(first, use), std::max(last, use)}; }

    std::size_t first = SIZE_MAX;
    std::size_t last = 0;
};

/// New buffers for the tensors that only one megakernel sees.
class Workspace {
public:
    /// `lives` has the phases of each such buffer.
    Workspace(const CompiledProgram& program, const std::map<std::size_t, Span>& lives,
              std::int64_t largest_block)
        : old_(program.buffers) {
        std::vector<Life> constant, symbolic;
        for (const Life life : lives)
            (old_[life.first].bytes.is_constant() ? constant : symbolic).push_back(life);
        if (!constant.empty()) place_side_by_side(constant, largest_block);
        place_in_turn(std::move(symbolic));
    }

    Reference moved(const Reference& place) const {
        return places_.contains(place.buffer) ? places_.at(place.buffer) : place;
    }

    /// They are to follow the program's.
    std::vector<Buffer> buffers;

private:
    using Life = std::pair<std::size_t, Span>;

    void place_side_by_side(const std::vector<Life>& lives, std::int64_t largest_block) {
        const auto lifetime_of = [&](const Life& life) {
            return Lifetime{old_[life.first].bytes.value(), life.second.first, life.second.last};
        };
        const MemoryPlan plan = plan_memory(map(lives, lifetime_of), largest_block);
        for (std::size_t index = 0; index < lives.size(); ++index)
            places_[lives[index].first] = {old_.size() + plan.places[index].block, plan.places[index].offset};
        buffers = map(plan.blocks, [](std::int64_t bytes) { return Buffer{Pool::arena, bytes}; });
    }

    /// Offsets are part of the code, so tensors of symbolic sizes take turns at the start of a buffer.
    void place_in_turn(std::vector<Life> lives) {
        struct Slot {
            std::vector<Dimension> sizes;
            std::size_t last_phase = 0;
        };
        std::vector<Slot> slots;
        std::ranges::stable_sort(lives, {}, [](const Life& life) { return life.second.first; });
        for (const auto& [buffer, phases] : lives) {
            const auto is_free = [first = phases.first](const Slot& slot) { return slot.last_phase < first; };
            auto slot = std::ranges::find_if(slots, is_free);
            if (slot == slots.end()) slot = slots.emplace(slot);
            if (!contains(slot->sizes, old_[buffer].bytes)) slot->sizes.push_back(old_[buffer].bytes);
            slot->last_phase = phases.last;
            places_[buffer] = {old_.size() + buffers.size() + (slot - slots.begin())};
        }
        for (const Slot& slot : slots) {
            Dimension& bytes = buffers.emplace_back().bytes;
            for (const Dimension& size : slot.sizes) bytes = max(bytes, size);
        }
    }

    const std::vector<Buffer>& old_;
    std::map<std::size_t, Reference> places_;
};

class StepMerger {
public:
    StepMerger(CompiledProgram& program, const DeviceProfile& device, bool is_general)
        : program_(program),
          steps_(program.steps),
          device_(device),
          is_general_(is_general),
          spans_(program.buffers.size()) {
        for (std::size_t step = 0; step < steps_.size(); ++step)
            for (const Reference& pointer : steps_[step].pointers) spans_[pointer.buffer].include(step);
    }

    void run() {
        std::vector<Step> merged;
        for (std::size_t begin = 0, end = 0; begin < steps_.size(); begin = end) {
            while (end < steps_.size() && end - begin < most_stages && is_stage(steps_[end])) ++end;
            std::optional<Step> megakernel;
            while (end > begin + 1 && !(megakernel = merge(begin, end))) end -= (end - begin + 7) / 8;
            end = std::max(end, begin + 1);
            merged.push_back(megakernel.value_or(steps_[begin]));
        }
        steps_ = std::move(merged);
    }

private:
    bool is_stage(const Step& step) const {
        const KernelPlan& plan = step.selected.plan;
        return step.selected.problem->in_megakernel && can_be_stage(plan, device_) &&
               (plan.tiles.is_constant() || !is_general_);
    }

    /// That of the tensors that only these steps see.
    Workspace plan_workspace(std::size_t begin, std::size_t end,
                             const std::vector<std::size_t>& phases) const {
        std::map<std::size_t, Span> lives;
        for (std::size_t step = begin; step < end; ++step) {
            for (const auto& [buffer, offset] : steps_[step].pointers) {
                const Span& uses = spans_[buffer];
                if (program_.buffers[buffer].pool != Pool::arena || uses.first < begin || uses.last >= end)
                    continue;
                lives[buffer].include(phases[step - begin]);
                if (!program_.reuses_memory) lives[buffer].include(end - begin);
            }
        }
        return {program_, lives, std::min(device_.max_allocation, largest_offset)};
    }

    /// Null if the steps have too many bases.
    std::optional<Step> merge(std::size_t begin, std::size_t end) {
        const std::span<const Step> steps = std::span(steps_).subspan(begin, end - begin);
        const std::vector<std::size_t> phases = phases_of(steps, program_.buffers);
        const Workspace workspace = plan_workspace(begin, end, phases);
        const auto moved = std::bind_front(&Workspace::moved, &workspace);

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
        if (is_written.size() + sizes_of(stages).size() > most_megakernel_bases) return {};

        program_.buffers.insert(program_.buffers.end(), workspace.buffers.begin(), workspace.buffers.end());
        for (const Step& step : steps)
            if (const Dimension& tiles = step.selected.plan.tiles; !tiles.is_constant())
                program_.guards.push_back({tiles - 1, "a stage of a megakernel cannot be empty"});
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
    bool is_general_;
    std::vector<Span> spans_;
};

}  // namespace

void form_megakernels(CompiledProgram& program, const DeviceProfile& device, bool is_general) {
    StepMerger(program, device, is_general).run();
}

}  // namespace clarion
