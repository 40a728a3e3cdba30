// Offers for kernels/attention/flash.cl, flash_split.cl and flash_persistent.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/attention.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <cmath>

namespace clarion {
namespace {

struct OnlineSoftmaxParameters {
    Literal keys_are_constant, mask_width;

    static constexpr std::string_view file = "attention/online_softmax.cl";
    static void fields(auto& self, auto&& field) {
        field("KEYS_ARE_CONSTANT", self.keys_are_constant);
        field("MASK_WIDTH", self.mask_width);
    }
};

struct WalkParameters {
    Literal has_map;

    static constexpr std::string_view file = "attention/walk.cl";
    static void fields(auto& self, auto&& field) { field("HAS_MAP", self.has_map); }
};

struct WeighingParameters {
    Code last_form, last_places;

    static constexpr std::string_view file = "attention/weigh_wgmma.cl";
    static void fields(auto& self, auto&& field) {
        field("LAST_FORM", self.last_form);
        field("LAST_PLACES", self.last_places);
    }
};

struct FlashParameters {
    Literal stages;

    static constexpr std::string_view file = "attention/flash.cl";
    static void fields(auto& self, auto&& field) { field("STAGES", self.stages); }
};

struct PersistentFlashParameters {
    Literal consumers, consumer_registers, stages, stage_bytes;
    Size tiles, groups;

    static constexpr std::string_view file = "attention/flash_persistent.cl";
    static void fields(auto& self, auto&& field) {
        field("CONSUMERS", self.consumers);
        field("CONSUMER_REGISTERS", self.consumer_registers);
        field("STAGES", self.stages);
        field("STAGE_BYTES", self.stage_bytes);
        field("TILES", self.tiles);
        field("GROUPS", self.groups);
    }
};

/// Operands in local memory, and sums in registers, come in blocks of 64 x 64.
constexpr WarpTiling block{64, 64, 4, 1};
constexpr std::int64_t block_bytes = 64 * k_tile_bytes;

constexpr std::int64_t most_columns = 128;

/// An item's registers, counted from the assembler's reports.
struct Registers {
    std::int64_t fixed, per_depth_block, per_column_block, for_mask;
};
constexpr Registers flash_registers{88, 0, 32, 40};
constexpr Registers split_registers{72, 40, 56, 24};
constexpr Registers persistent_registers{64, 16, 32, 32};

/// The costs of a step of 64 keys, and around the steps, in cycles of one compute unit. All are fitted.
namespace cost {
constexpr double softmax = 220;
constexpr double block_product = 100;
constexpr double mma_sync_factor = 1.5;
/// A group alone takes so much longer than its share of a busy unit, and also waits for its copies.
constexpr double alone_factor = 2;
constexpr double copy_latency = 400;
constexpr double steps_around_the_loop = 2;

constexpr double persistent_softmax = 360;
/// The same where four consumers hide each other's latencies.
constexpr double hidden_softmax = 240;
constexpr double persistent_block_product = 112;
constexpr double persistent_start = 3500;
constexpr double persistent_steps_around_the_loop = 1;
}  // namespace cost

struct BlockedSizes : AttentionSizes {
    using AttentionSizes::AttentionSizes;

    std::int64_t depth_blocks = ceil_divide(depth.value(), 64);
    std::int64_t column_blocks = ceil_divide(columns.value(), 64);
    /// For 64 keys and their values.
    std::int64_t step_blocks = depth_blocks + column_blocks;
};

std::int64_t count_registers(const Problem& problem, const Registers& registers) {
    const BlockedSizes sizes(problem);
    return registers.fixed + registers.per_depth_block * sizes.depth_blocks +
           registers.per_column_block * sizes.column_blocks + (has_mask(problem) ? registers.for_mask : 0);
}

/// f32 is split into bf16 parts, even where tf32 would do.
Arithmetic attention_arithmetic(const Problem& problem) {
    const Arithmetic arithmetic = arithmetic_for(problem.operation, AttentionSizes(problem).queries);
    return problem.operation.products == Products::tf32 ? Arithmetic{Arithmetic::Type::bf16, true}
                                                        : arithmetic;
}

std::optional<Declined> check_attention(const Problem& problem, Multiplier multiplier) {
    const Arithmetic arithmetic = attention_arithmetic(problem);
    if (auto declined = check_tensor_cores(problem, multiplier, arithmetic)) return declined;
    if (arithmetic.is_tf32()) return Declined{"f32 of few queries needs more precise parts than it has"};
    const AttentionSizes sizes(problem);
    // The depth only takes local memory, unless it passes through registers to be split.
    const std::int64_t most_depth = arithmetic.is_split ? most_columns : 512;
    for (const auto& [size, most] :
         {std::pair(sizes.depth, most_depth), std::pair(sizes.columns, most_columns)})
        if (!size.is_constant() || size.value() % 8 != 0 || size.value() > most || size == 0)
            return Declined{
                fmt::format("a size of the heads, {}, is no constant multiple of 8 up to {}", size, most)};
    return {};
}

void include_walk(KernelBuilder& builder) {
    const Problem& problem = builder.problem();
    if (has_mask_map(problem)) {
        Shape maps = problem.output.shape;
        maps.back() = problem.inputs[4].shape.back();
        builder.read("maps", 4, problem.inputs[4].broadcast(maps), head_groups(problem));
    }
    builder.include("attention/step_map.cl");
    builder.include(WalkParameters{.has_map = has_mask_map(problem)});
}

/// Includes the files that go before the kernel's own.
void include_blocks(KernelBuilder& builder, Multiplier multiplier) {
    const Problem& problem = builder.problem();
    const Arithmetic arithmetic = attention_arithmetic(problem);
    define_attention(builder, problem, inputs_for_fragments(problem), arithmetic.is_split ? 2 : 8);
    include_tile(builder, block, multiplier, {arithmetic.type});
    builder.include(OnlineSoftmaxParameters{
        .keys_are_constant = problem.specialize && AttentionSizes(problem).keys.is_constant(),
        .mask_width = has_mask(problem) ? widest_vector(mask_view(problem), head_groups(problem), 2) : 1});
    if (!arithmetic.is_split) {
        include_walk(builder);
        builder.include("attention/halves.cl");
    }
    if (multiplier != Multiplier::wgmma) return builder.include("attention/weigh_mma_sync.cl");
    const std::int64_t last_columns = (AttentionSizes(problem).columns.value() - 1) % block.columns + 1;
    const WgmmaSpelling last = spell_wgmma(problem, last_columns, {arithmetic.type});
    builder.include(WeighingParameters{.last_form = last.form, .last_places = last.sum_places});
}

Answer offer_flash(const Problem& problem, Multiplier multiplier) {
    if (const auto declined = check_attention(problem, multiplier)) return *declined;
    const BlockedSizes sizes(problem);
    const Dimension tiles = sizes.heads * ceil_divide(sizes.queries, 64);
    const bool is_split = attention_arithmetic(problem).is_split;
    const std::int64_t registers = count_registers(problem, is_split ? split_registers : flash_registers);
    std::vector<Offer> offers;
    for (const std::int64_t stages : is_split ? Integers{1} : Integers{2, 3, 5}) {
        const std::int64_t local_bytes =
            (sizes.depth_blocks + stages * sizes.step_blocks) * block_bytes * (is_split ? 2 : 1);
        const std::int64_t resident = resident_groups(problem.device, block.items(), registers, local_bytes);
        if (resident == 0 || (problem.in_megakernel && local_bytes > most_stage_local_bytes(problem.device)))
            continue;
        const auto plan = [=, &problem] {
            KernelBuilder builder(problem, "attention_tensor_core");
            include_blocks(builder, multiplier);
            if (is_split)
                builder.include("attention/flash_split.cl");
            else
                builder.include(FlashParameters{.stages = stages});
            KernelPlan result = builder.finish(block.items(), tiles, local_bytes);
            result.source.needs_sm_90a = multiplier == Multiplier::wgmma;
            result.source.resident_groups = resident;
            result.operations = sizes.operations();
            return result;
        };
        const double per_unit = groups_per_unit(problem.device, tiles);
        const double step = (multiplier == Multiplier::wgmma ? 1 : cost::mma_sync_factor) *
                            (cost::softmax + cost::block_product * sizes.step_blocks * (is_split ? 3 : 1));
        const double step_alone = cost::alone_factor * step + cost::copy_latency / stages;
        const double steps = std::ceil(typical(sizes.keys) / 64) + cost::steps_around_the_loop;
        const double cycles =
            steps * std::hypot(per_unit * step, std::max(1.0, per_unit / resident) * step_alone);
        offers.push_back({fmt::format("stages={}", stages), seconds_of_cycles(problem.device, cycles), plan});
    }
    if (offers.empty()) return Declined{"no tile fits the device's local memory"};
    return offers;
}

struct Consumers {
    std::int64_t count;
    /// What each item can have, when the producer keeps 32.
    std::int64_t registers;

    Dimension tiles(const AttentionSizes& sizes) const {
        return sizes.heads * ceil_divide(sizes.queries, 64 * count);
    }
};

KernelPlan plan_persistent(const Problem& problem, const Consumers& consumers) {
    const BlockedSizes sizes(problem);
    const std::int64_t stage_bytes =
        std::max(consumers.count * sizes.depth_blocks, sizes.step_blocks) * block_bytes;
    constexpr std::int64_t barrier_bytes = 1024;
    const std::int64_t other_bytes = barrier_bytes + consumers.count * block_bytes;
    const std::int64_t stages = (most_local_bytes(problem.device) - other_bytes) / stage_bytes;
    const Dimension groups = min(consumers.tiles(sizes), problem.device.compute_units);

    KernelBuilder builder(problem, "attention_persistent");
    builder.report_faults();
    include_blocks(builder, Multiplier::wgmma);
    builder.include("tensor_core/mbarrier.cl");
    builder.include(PersistentFlashParameters{.consumers = consumers.count,
                                              .consumer_registers = consumers.registers,
                                              .stages = stages,
                                              .stage_bytes = stage_bytes,
                                              .tiles = consumers.tiles(sizes),
                                              .groups = groups});
    KernelPlan plan =
        builder.finish((consumers.count + 1) * warpgroup_items, groups, stages * stage_bytes + other_bytes);
    plan.source.needs_sm_90a = true;
    plan.source.resident_groups = 1;
    plan.operations = sizes.operations();
    return plan;
}

double estimate_persistent(const Problem& problem, const Consumers& consumers) {
    const BlockedSizes sizes(problem);
    const double rounds = groups_per_unit(problem.device, consumers.tiles(sizes));
    const double steps = std::ceil(typical(sizes.keys) / 64) + cost::persistent_steps_around_the_loop;
    const double softmax = consumers.count < 4 ? cost::persistent_softmax : cost::hidden_softmax;
    const double step = consumers.count * (softmax + cost::persistent_block_product * sizes.step_blocks);
    return seconds_of_cycles(problem.device, cost::persistent_start + rounds * steps * step);
}

}  // namespace

Answer attention_mma_sync(const Problem& problem) { return offer_flash(problem, Multiplier::mma_sync); }
Answer attention_wgmma(const Problem& problem) { return offer_flash(problem, Multiplier::wgmma); }

Answer attention_persistent(const Problem& problem) {
    if (const auto declined = check_attention(problem, Multiplier::wgmma)) return *declined;
    if (!is_half(problem.operation.precision)) return Declined{"the precision is not f16 or bf16"};
    if (problem.in_megakernel) return Declined{"it cannot be a stage of a megakernel"};
    const BlockedSizes sizes(problem);
    if (sizes.depth.value() > most_columns) return Declined{"the queries would not fit in registers"};

    // For heads up to 64, fewer than four consumers spend longer on the softmax than they spare.
    const bool is_narrow = sizes.step_blocks == 2;
    constexpr std::int64_t deepest_for_four = 48;
    if (is_narrow &&
        (sizes.depth.value() > deepest_for_four || has_mask(problem) || !is_multiple(sizes.keys, 64)))
        return Declined{"four consumers have no registers for a mask, a last few keys, or heads above 48"};

    const std::int64_t registers = count_registers(problem, persistent_registers);
    const auto choices =
        is_narrow ? std::vector<Consumers>{{4, 112}} : std::vector<Consumers>{{2, 232}, {3, 160}};
    std::vector<Offer> offers;
    for (const Consumers& consumers : choices)
        if (registers <= consumers.registers)
            offers.push_back({fmt::format("teams={}", consumers.count),
                              estimate_persistent(problem, consumers),
                              [consumers, &problem] { return plan_persistent(problem, consumers); }});
    return offers;
}

}  // namespace clarion
