// Offers for kernels/recurrent/teams.cl and mma_sync.cl.

#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/recurrence.hpp"
#include "kernel_selector/candidates/warp_halves.hpp"

#include <cmath>

namespace clarion {
namespace {

struct PostParameters {
    Literal teams, team_groups, tile_sequences, units, letters, holds_weights;

    static constexpr std::string_view file = "recurrent/post.cl";
    static void fields(auto& self, auto&& field) {
        field("TEAMS", self.teams);
        field("TEAM_GROUPS", self.team_groups);
        field("TILE_SEQUENCES", self.tile_sequences);
        field("UNITS", self.units);
        field("LETTERS", self.letters);
        field("HOLDS_WEIGHTS", self.holds_weights);
    }
};

/// The costs of a step, in cycles of one compute unit. All are assumed.
namespace cost {
constexpr double exchange = 1200;
/// For each letter that an item reads, and each instruction of its products.
constexpr double letter = 25;
constexpr double instruction = 1.3;
constexpr double streamed_bytes_per_cycle = 16;

/// On tensor cores: a slice of 16 columns waits so long for the one before.
constexpr double slice_latency = 35;
constexpr double local_bytes_per_cycle = 128;
/// For the activations, loads and stores of a warp's cells.
constexpr double warp_of_cells = 150;
}  // namespace cost

/// One way to share the units and the sequences among groups.
struct Team {
    bool is_on_tensor_cores;
    std::int64_t units, tile_sequences, groups, letters, items;
    std::int64_t state_bytes, weight_bytes;
    /// Of a step, beyond its activations and its exchange.
    double work_cycles;
    /// In local memory. If not, each step reads them from the cache.
    bool holds_weights = true;

    std::int64_t local_bytes() const { return state_bytes + (holds_weights ? weight_bytes : 0); }
};

Team team_of_floats(const Recurrence& recurrence, std::int64_t units, std::int64_t sequences) {
    const std::int64_t letters = recurrence.hidden * sequences;
    const double vectors = static_cast<double>(recurrence.rows * units) / 4 / megakernel_items;
    return {.is_on_tensor_cores = false,
            .units = units,
            .tile_sequences = sequences,
            .groups = ceil_divide(recurrence.hidden, units),
            .letters = letters,
            .items = megakernel_items,
            .state_bytes = 16 * megakernel_items * sequences + 4 * round_up(letters, 4),
            .weight_bytes = recurrence.rows * units * recurrence.weight_bytes,
            .work_cycles = cost::instruction * vectors * (6 + 4.25 * sequences)};
}

Team team_on_tensor_cores(const Recurrence& recurrence, std::int64_t across, std::int64_t down) {
    const std::int64_t slices = ceil_divide(recurrence.hidden, 16), warps = across * down;
    // A warp multiplies the halves of 16 sequences by those of 8 units of each gate.
    const std::int64_t line_bytes = slices * 16 * 2, gates = recurrence.rows / recurrence.hidden;
    const std::int64_t left_bytes = 16 * line_bytes, right_bytes = 8 * gates * line_bytes;
    const double multiply = std::max(slices * cost::slice_latency,
                                     warps * (left_bytes + right_bytes) / cost::local_bytes_per_cycle);
    return {.is_on_tensor_cores = true,
            .units = 8 * across,
            .tile_sequences = 16 * down,
            .groups = ceil_divide(2 * slices, across),
            .letters = down * left_bytes / 4,
            .items = std::max(32 * warps, megakernel_items),
            .state_bytes = down * left_bytes,
            .weight_bytes = across * right_bytes,
            .work_cycles = multiply + warps * cost::warp_of_cells};
}

/// A launch's groups start in their order, so it has at most one team that waits for room. With so many
/// groups on each compute unit there is room for several, such as those of both directions.
std::int64_t needed_residents(const DeviceProfile& device, const Team& team) {
    constexpr std::int64_t fewest_teams = 3;
    return ceil_divide(fewest_teams * team.groups, device.compute_units);
}

bool has_room(const DeviceProfile& device, const Team& team) {
    constexpr std::int64_t registers = 128;
    return team.groups <= device.compute_units &&
           needed_residents(device, team) <=
               resident_groups(device, team.items, registers, team.local_bytes());
}

bool fits_a_stage(const DeviceProfile& device, const Team& team) {
    return team.items == megakernel_items && team.local_bytes() <= most_stage_local_bytes(device);
}

KernelPlan plan(const Recurrence& recurrence, const Team& team, std::int64_t teams) {
    KernelBuilder builder(recurrence.problem,
                          team.is_on_tensor_cores ? "recurrent_mma_sync" : "recurrent_teams");
    builder.keep_counters(teams * (4 * team.letters + team.groups));
    builder.report_faults();
    recurrence.define(builder);
    builder.include(PostParameters{.teams = teams,
                                   .team_groups = team.groups,
                                   .tile_sequences = team.tile_sequences,
                                   .units = team.units,
                                   .letters = team.letters,
                                   .holds_weights = team.holds_weights});
    if (team.is_on_tensor_cores) include_warp_halves(builder, recurrence.problem.operation.precision);
    builder.include(team.is_on_tensor_cores ? "recurrent/mma_sync.cl" : "recurrent/teams.cl");
    KernelPlan result = recurrence.finish(builder, team.items, teams * team.groups, team.local_bytes());
    result.source.awaits_inputs = recurrence.problem.packable[1];
    if (!recurrence.problem.in_megakernel)
        result.source.resident_groups = needed_residents(recurrence.problem.device, team);
    return result;
}

Offer offer(const Recurrence& recurrence, const Team& team) {
    const DeviceProfile& device = recurrence.problem.device;
    const double blocks = std::ceil(typical(recurrence.sequences) / team.tile_sequences);
    const auto teams = std::clamp<std::int64_t>(device.compute_units / team.groups, 1, std::max(blocks, 1.0));
    const bool needs_post = team.groups > 1 || !team.is_on_tensor_cores;
    const double exchange = needs_post ? cost::exchange + cost::letter * team.letters / team.items : 0;
    const double streaming = team.holds_weights ? 0 : team.weight_bytes / cost::streamed_bytes_per_cycle;
    return recurrence.offer(
        fmt::format("units={} sequences={}", team.units, team.tile_sequences),
        std::ceil(blocks / teams) * (activation_cycles + exchange + streaming + team.work_cycles),
        [recurrence, team, teams] { return plan(recurrence, team, teams); }, fits_a_stage(device, team));
}

/// Those teams for which there is room. They stream their weights only if none can hold them.
Answer offer_teams(const Recurrence& recurrence, std::vector<Team> teams, bool can_stream) {
    const Problem& problem = recurrence.problem;
    std::vector<Offer> offers;
    for (const bool holds_weights : {true, false}) {
        for (Team& team : teams) {
            team.holds_weights = holds_weights;
            const bool must_fit = problem.in_megakernel || !team.is_on_tensor_cores;
            if ((holds_weights || can_stream) && has_room(problem.device, team) &&
                (!must_fit || fits_a_stage(problem.device, team)))
                offers.push_back(offer(recurrence, team));
        }
        if (!offers.empty()) return offers;
    }
    return Declined{"its teams do not fit in the device's local memory"};
}

}  // namespace

Answer recurrent_teams(const Problem& problem) {
    if (!problem.device.groups_may_wait) return Declined{"the device's groups may not wait for each other"};
    const Recurrence recurrence(problem);
    if (recurrence.hidden == 0) return Declined{"there are no units"};
    std::vector<Team> teams;
    for (const std::int64_t units : {4, 8, 16, 32})
        for (const std::int64_t sequences : {1, 2, 4, 8})
            if (units * sequences <= megakernel_items)
                teams.push_back(team_of_floats(recurrence, units, sequences));
    return offer_teams(recurrence, teams, recurrence.hidden % 4 == 0);
}

Answer recurrent_mma_sync(const Problem& problem) {
    if (!problem.device.groups_may_wait || !has_warp_halves(problem.device))
        return Declined{"it needs NVIDIA sm_80 or later, with vendor kernels allowed"};
    if (!is_half(problem.operation.precision)) return Declined{"the precision is not f16 or bf16"};
    const Recurrence recurrence(problem);
    if (recurrence.hidden == 0) return Declined{"there are no units"};
    constexpr std::int64_t most_warps = 16;
    std::vector<Team> teams;
    for (const std::int64_t across : {1, 2, 3, 4, 6, 8, 12, 16})
        for (const std::int64_t down : {1, 2, 4})
            if (across * down <= most_warps) teams.push_back(team_on_tensor_cores(recurrence, across, down));
    return offer_teams(recurrence, teams, recurrence.hidden % 16 == 0);
}

}  // namespace clarion
