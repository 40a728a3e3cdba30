// Offers for kernels/recurrent/mma_sync.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/team.hpp"
#include "kernel_selector/candidates/warp_halves.hpp"

namespace clarion {
namespace {

struct FragmentsParameters {
    Literal bands, shares, turns, kept;

    static constexpr std::string_view file = "recurrent/mma_sync.cl";
    static void fields(auto& self, auto&& field) {
        field("BANDS", self.bands);
        field("SHARES", self.shares);
        field("TURNS", self.turns);
        field("KEPT", self.kept);
    }
};

/// In cycles of one compute unit; fitted.
namespace cost {
/// A turn's two multiplications wait for those before.
constexpr double turn = 50;
constexpr double multiplication = 2;
constexpr double local_bytes_per_cycle = 128;
}  // namespace cost

constexpr std::int64_t fragment_registers = 8;

/// Empty if an item has too few registers, or a warp nothing to do.
std::optional<Team> team_of(const Recurrence& recurrence, std::int64_t units, std::int64_t sequences,
                            std::int64_t warps, std::int64_t shares) {
    const std::int64_t items = 32 * warps, blocks = ceil_divide(sequences, 8), across = warps / shares;
    const std::int64_t all_bands = ceil_divide(recurrence.gates * units, 16),
                       bands = ceil_divide(all_bands, across);
    const std::int64_t all_turns = ceil_divide(recurrence.hidden, 32), turns = ceil_divide(all_turns, shares);
    Team team{.family = "recurrent_mma_sync",
              .units = units,
              .tile_sequences = sequences,
              .items = items,
              .parameters = fmt::format(" warps={} shares={}", warps, shares)};
    // The sums and the letters take turns in the same registers. A stage has no more than the largest groups.
    const std::int64_t registers = warps == 8 ? most_registers : 128;
    const std::int64_t spare =
        registers - 40 - 9 * team.cells() - std::max<std::int64_t>(4 * blocks * (bands + 2), 32);
    if (spare < 0 || units > items || (shares > 1 && shares > all_turns)) return {};
    const std::int64_t kept = std::min(spare / fragment_registers, turns * bands);

    const Post post{round_up(recurrence.hidden, 8) / 2 * sequences};
    const std::int64_t state_bytes = turns * shares * 64 * sequences;
    const std::int64_t product_bytes = shares * sequences * (across * bands * 16 + 4) * 4;
    const std::int64_t stored_bytes = (turns * bands - kept) * items * fragment_registers * 4;
    const double local_traffic = across * state_bytes + 2 * product_bytes + stored_bytes;
    team.local_bytes = state_bytes + product_bytes + stored_bytes;
    team.words = post.words();
    team.held_bytes = turns * bands * items * fragment_registers * 4;
    team.cycles = post.cycles(team.groups(recurrence)) + local_traffic / cost::local_bytes_per_cycle +
                  turns * std::max(cost::turn, cost::multiplication * 2 * warps * bands * blocks);
    team.include = [=](KernelBuilder& builder) {
        post.include(builder);
        include_warp_halves(builder, builder.problem().operation.precision);
        builder.include(FragmentsParameters{.bands = bands, .shares = shares, .turns = turns, .kept = kept});
    };
    return team;
}

/// The fastest way in which so many warps can share the products.
std::optional<Team> best_team_of(const Recurrence& recurrence, std::int64_t units, std::int64_t sequences,
                                 std::int64_t warps) {
    std::optional<Team> best;
    for (std::int64_t shares = 1; shares <= warps; shares *= 2) {
        const auto team = team_of(recurrence, units, sequences, warps, shares);
        if (team && has_room(recurrence, *team) && (!best || team->cycles < best->cycles)) best = team;
    }
    return best;
}

}  // namespace

Answer recurrent_mma_sync(const Problem& problem) {
    const Recurrence recurrence(problem);
    if (const auto declined = check_teams(recurrence)) return *declined;
    if (!has_warp_halves(problem.device))
        return Declined{"it needs NVIDIA sm_80 or later, with vendor kernels allowed"};
    if (!is_half(problem.operation.precision)) return Declined{"the precision is not f16 or bf16"};
    std::vector<Team> teams;
    for (const std::int64_t units : {8, 16, 32, 64, 128})
        for (const std::int64_t sequences : {1, 2, 4, 8, 16, 32})
            for (const std::int64_t warps : {4, 8, 16})
                if (const auto team = best_team_of(recurrence, units, sequences, warps))
                    teams.push_back(*team);
    return offer_teams(recurrence, teams);
}

}  // namespace clarion
