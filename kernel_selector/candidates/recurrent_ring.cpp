// Offers for kernels/recurrent/ring.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/team.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"

namespace clarion {
namespace {

struct RingParameters {
    Literal holds_weights, stages, ahead, k_tiles_under_way;

    static constexpr std::string_view file = "recurrent/ring.cl";
    static void fields(auto& self, auto&& field) {
        field("HOLDS_WEIGHTS", self.holds_weights);
        field("STAGES", self.stages);
        field("AHEAD", self.ahead);
        field("K_TILES_UNDER_WAY", self.k_tiles_under_way);
    }
};

/// In cycles of one compute unit; fitted.
namespace cost {
constexpr double exchange = 2400;
constexpr double turn = 150;
constexpr double copy_latency = 1200;
constexpr double copied_bytes_per_cycle = 32;
constexpr double local_bytes_per_cycle = 128;
}  // namespace cost

/// How a tile's warps stand, for so many sequences. A tile of wgmma has at least 64.
struct Formation {
    std::int64_t sequences, warps_down, warps_across;
};
constexpr auto formations =
    std::to_array<Formation>({{16, 1, 4}, {32, 2, 2}, {64, 4, 1}, {64, 4, 2}, {128, 8, 1}});

/// One k-tile takes the longest of its copy's latency, its copy, and its multiplication.
double turn_cycles(const DeviceProfile& device, const WarpTiling& tiling, Multiplier multiplier,
                   const Arithmetic& arithmetic, std::int64_t stage_bytes, std::int64_t ahead) {
    const std::int64_t right_readers = tiling.warps_down / (multiplier == Multiplier::wgmma ? 4 : 1);
    const std::int64_t operand_bytes =
        (tiling.warps_across * tiling.rows + right_readers * tiling.columns) * k_tile_bytes;
    // Rounding or splitting f32 takes as long as loading it.
    const double reading =
        (stage_bytes + operand_bytes * (arithmetic.reads_f32() ? 2 : 1)) / cost::local_bytes_per_cycle;
    const double multiplying =
        arithmetic.effort() * multiply_cycles(device, multiplier, tiling.rows, tiling.columns, k_tile_bytes);
    return std::max({cost::copy_latency / ahead, stage_bytes / cost::copied_bytes_per_cycle,
                     cost::turn + std::max(reading, multiplying)});
}

std::optional<Team> team_of(const Recurrence& recurrence, Formation formation, std::int64_t units,
                            bool holds_weights) {
    const Problem& problem = recurrence.problem;
    const Arithmetic arithmetic = arithmetic_for(problem.operation, recurrence.sequences);
    const bool is_wgmma = formation.warps_down >= 4 && !arithmetic.reads_f32() &&
                          !check_tensor_cores(problem, Multiplier::wgmma, arithmetic);
    const Multiplier multiplier = is_wgmma ? Multiplier::wgmma : Multiplier::mma_sync;
    const WarpTiling tiling{formation.sequences, recurrence.gates * units, formation.warps_down,
                            formation.warps_across};
    const std::int64_t row_bytes = recurrence.hidden * recurrence.weight_bytes,
                       k_tiles = ceil_divide(row_bytes, k_tile_bytes);
    const std::int64_t left_bytes = tiling.rows * k_tile_bytes, right_bytes = tiling.columns * k_tile_bytes;
    const std::int64_t held_bytes = holds_weights ? k_tiles * right_bytes : 0;
    const std::int64_t stage_bytes = left_bytes + (holds_weights ? 0 : right_bytes),
                       under_way = is_wgmma ? 1 : 0;
    constexpr std::int64_t most_ahead = 10, most_cells = 16;
    const std::int64_t room = (most_local_bytes(problem.device) - held_bytes) / stage_bytes;
    const std::int64_t ahead = std::min({room - 1 - under_way, k_tiles, most_ahead}),
                       stages = ahead + 1 + under_way;
    if (ahead < 1 || tiling.columns % (tiling.warps_across * (is_wgmma ? 8 : 16)) != 0 ||
        units * tiling.rows > most_cells * tiling.items() || (!holds_weights && row_bytes % 16 != 0))
        return {};

    const std::int64_t product_bytes = tiling.rows * (tiling.columns + 8) * 4;
    const double turn = turn_cycles(problem.device, tiling, multiplier, arithmetic, stage_bytes, ahead);
    return Team{.family = "recurrent_ring",
                .units = units,
                .tile_sequences = tiling.rows,
                .items = tiling.items(),
                .parameters = fmt::format(" warps={} held={:d}", tiling.items() / 32, holds_weights),
                .local_bytes = held_bytes + std::max(stages * stage_bytes, product_bytes),
                .words = 32 + 2 * k_tiles * left_bytes / 4,
                .held_bytes = held_bytes,
                .cycles = cost::exchange + k_tiles * turn + 2 * product_bytes / cost::local_bytes_per_cycle,
                .may_be_stage = false,
                .needs_sm_90a = is_wgmma,
                .include = [=](KernelBuilder& builder) {
                    include_tile(builder, tiling, multiplier, arithmetic);
                    builder.include(RingParameters{.holds_weights = holds_weights,
                                                   .stages = stages,
                                                   .ahead = ahead,
                                                   .k_tiles_under_way = under_way});
                }};
}

}  // namespace

Answer recurrent_ring(const Problem& problem) {
    const Recurrence recurrence(problem);
    if (const auto declined = check_teams(recurrence)) return *declined;
    const Arithmetic arithmetic = arithmetic_for(problem.operation, recurrence.sequences);
    if (const auto declined = check_tensor_cores(problem, Multiplier::mma_sync, arithmetic)) return *declined;
    std::vector<Team> teams;
    for (const Formation formation : formations)
        for (const std::int64_t units : {8, 16, 32, 64})
            for (const bool holds_weights : {true, false})
                if (const auto team = team_of(recurrence, formation, units, holds_weights))
                    teams.push_back(*team);
    return offer_teams(recurrence, teams);
}

}  // namespace clarion
