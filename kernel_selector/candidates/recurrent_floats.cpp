// Offers for kernels/recurrent/floats.cl.

#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/team.hpp"
#include "kernel_selector/megakernel_source.hpp"

namespace clarion {
namespace {

struct FloatsParameters {
    Literal holds_weights;

    static constexpr std::string_view file = "recurrent/floats.cl";
    static void fields(auto& self, auto&& field) { field("HOLDS_WEIGHTS", self.holds_weights); }
};

/// In cycles of one compute unit; fitted, but for the last.
namespace cost {
constexpr double instruction = 2;
constexpr double share = 12;
constexpr double streamed_bytes_per_cycle = 8;
}  // namespace cost

Team team_of(const Recurrence& recurrence, std::int64_t units, std::int64_t sequences, bool holds_weights) {
    constexpr std::int64_t items = megakernel_items;
    const Post post{round_up(recurrence.hidden * sequences, 2)};
    const std::int64_t weights = recurrence.rows * units, weight_bytes = weights * recurrence.weight_bytes;
    const std::int64_t held_bytes = holds_weights ? weight_bytes : 0;
    const double multiply = cost::instruction * weights / 4 / items * (6 + 4.25 * sequences) +
                            cost::share * items / units +
                            (weight_bytes - held_bytes) / cost::streamed_bytes_per_cycle;
    return {.family = "recurrent_teams",
            .units = units,
            .tile_sequences = sequences,
            .items = items,
            .local_bytes = 4 * round_up(post.letters, 4) + 16 * items * sequences + held_bytes,
            .words = post.words(),
            .held_bytes = held_bytes,
            .cycles = post.cycles(ceil_divide(recurrence.hidden, units)) + multiply,
            .include = [post, holds_weights](KernelBuilder& builder) {
                post.include(builder);
                builder.include(FloatsParameters{.holds_weights = holds_weights});
            }};
}

}  // namespace

Answer recurrent_teams(const Problem& problem) {
    const Recurrence recurrence(problem);
    if (const auto declined = check_teams(recurrence)) return *declined;
    std::vector<Team> teams;
    for (const std::int64_t units : {4, 8, 16, 32})
        for (const std::int64_t sequences : {1, 2, 4, 8}) {
            if (units * sequences > megakernel_items) continue;
            const Team holding = team_of(recurrence, units, sequences, true);
            teams.push_back(has_room(recurrence, holding) ? holding
                                                          : team_of(recurrence, units, sequences, false));
        }
    return offer_teams(recurrence, teams);
}

}  // namespace clarion
