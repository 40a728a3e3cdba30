#include "kernel_selector/candidates/team.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <cmath>

namespace clarion {
namespace {

struct TeamParameters {
    Literal teams, team_groups, team_words, tile_sequences, units;

    static constexpr std::string_view file = "recurrent/team.cl";
    static void fields(auto& self, auto&& field) {
        field("TEAMS", self.teams);
        field("TEAM_GROUPS", self.team_groups);
        field("TEAM_WORDS", self.team_words);
        field("TILE_SEQUENCES", self.tile_sequences);
        field("UNITS", self.units);
    }
};

struct PostParameters {
    Literal letters;

    static constexpr std::string_view file = "recurrent/post.cl";
    static void fields(auto& self, auto&& field) { field("LETTERS", self.letters); }
};

/// In cycles of one compute unit; fitted.
namespace cost {
constexpr double start = 4000;
constexpr double held_bytes_per_cycle = 10;
constexpr double step = 200;
/// For the activations, loads and stores of each of an item's cells, and more for each warp.
constexpr double cell = 200;
constexpr double cell_of_warp = 20;
constexpr double exchange = 900;
constexpr double letters_per_cycle = 5;
}  // namespace cost

bool fits_a_stage(const DeviceProfile& device, const Team& team) {
    return team.may_be_stage && team.items == megakernel_items &&
           team.local_bytes <= most_stage_local_bytes(device);
}

KernelPlan plan(const Recurrence& recurrence, const Team& team, std::int64_t teams) {
    // Teams share no line of the cache.
    const std::int64_t groups = team.groups(recurrence), words = round_up(team.words, 32);
    KernelBuilder builder(recurrence.problem, team.family);
    builder.keep_counters(teams * (words + groups));
    builder.report_faults();
    recurrence.define(builder, {0, 1});
    builder.include("patience.cl");
    builder.include(TeamParameters{.teams = teams,
                                   .team_groups = groups,
                                   .team_words = words,
                                   .tile_sequences = team.tile_sequences,
                                   .units = team.units});
    team.include(builder);
    builder.include("recurrent/steps.cl");
    KernelPlan result = recurrence.finish(builder, team.items, teams * groups, team.local_bytes);
    result.source.awaits_inputs = recurrence.problem.packable[1];
    result.source.needs_sm_90a = team.needs_sm_90a;
    if (!recurrence.problem.in_megakernel) result.source.resident_groups = 1;
    return result;
}

Offer offer(const Recurrence& recurrence, const Team& team) {
    const DeviceProfile& device = recurrence.problem.device;
    const std::int64_t blocks = std::llround(std::ceil(typical(recurrence.sequences) / team.tile_sequences));
    const std::int64_t at_once = device.compute_units / team.groups(recurrence);
    const std::int64_t each_way =
        std::max<std::int64_t>(std::min(at_once / recurrence.directions, blocks), 1);
    const std::int64_t teams = each_way * recurrence.directions, waves = ceil_divide(teams, at_once);
    const double rounds = waves * ceil_divide(blocks, each_way);
    const double step = cost::step + team.cells() * (cost::cell + cost::cell_of_warp * team.items / 32) +
                        (recurrence.cell.cell == Cell::gru ? 2 : 1) * team.cycles;
    return recurrence.offer(
        fmt::format("units={} sequences={}{}", team.units, team.tile_sequences, team.parameters),
        waves * (cost::start + team.held_bytes / cost::held_bytes_per_cycle), rounds * step,
        [recurrence, team, teams] { return plan(recurrence, team, teams); }, fits_a_stage(device, team));
}

}  // namespace

std::int64_t Team::groups(const Recurrence& recurrence) const {
    return ceil_divide(recurrence.hidden, units);
}

std::int64_t Team::cells() const { return ceil_divide(units * tile_sequences, items); }

std::optional<Declined> check_teams(const Recurrence& recurrence) {
    if (!recurrence.problem.device.groups_may_wait)
        return Declined{"the device's groups may not wait for each other"};
    if (recurrence.hidden == 0) return Declined{"there are no units"};
    return {};
}

// NVIDIA's cards start the groups of all launches in their order. So at most one team waits for room, and
// those that it waits for need nothing more to end.
bool has_room(const Recurrence& recurrence, const Team& team) {
    const DeviceProfile& device = recurrence.problem.device;
    return team.groups(recurrence) <= device.compute_units && team.local_bytes <= most_local_bytes(device) &&
           (!recurrence.problem.in_megakernel || fits_a_stage(device, team));
}

Answer offer_teams(const Recurrence& recurrence, const std::vector<Team>& teams) {
    std::vector<Offer> offers;
    for (const Team& team : teams) {
        // Half of such a group would be idle.
        const bool is_too_large = team.units > 8 && team.units >= 2 * recurrence.hidden;
        if (has_room(recurrence, team) && !is_too_large) offers.push_back(offer(recurrence, team));
    }
    if (offers.empty()) return Declined{"its teams do not fit on the device"};
    return offers;
}

double Post::cycles(std::int64_t groups) const {
    return groups == 1 ? 0 : cost::exchange + letters / cost::letters_per_cycle;
}

void Post::include(KernelBuilder& builder) const { builder.include(PostParameters{.letters = letters}); }

}  // namespace clarion
