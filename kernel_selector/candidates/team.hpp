#pragma once

// What the recurrent kernels share whose groups work in teams; kernels/recurrent/team.cl explains the terms.

#include "kernel_selector/candidates/recurrence.hpp"

namespace clarion {

/// The shape of a team, and what its way to multiply needs.
struct Team {
    std::int64_t groups(const Recurrence& recurrence) const;
    /// Of one item.
    std::int64_t cells() const;

    std::string family;
    std::int64_t units = 0, tile_sequences = 0, items = 0;
    /// What else sets it apart from the family's other offers.
    std::string parameters;
    std::int64_t local_bytes = 0, words = 0;
    /// What a group loads before the first step.
    std::int64_t held_bytes = 0;
    /// For one exchange and its products.
    double cycles = 0;
    bool may_be_stage = true, needs_sm_90a = false;
    /// Includes the files that exchange and multiply.
    std::function<void(KernelBuilder&)> include;
};

/// Why no team can run this problem, if none can.
std::optional<Declined> check_teams(const Recurrence& recurrence);
/// Whether the team has a compute unit for each group, and a group fits there and where the problem is
/// placed.
bool has_room(const Recurrence& recurrence, const Team& team);
Answer offer_teams(const Recurrence& recurrence, const std::vector<Team>& teams);

/// What kernels/recurrent/post.cl needs for an exchange.
struct Post {
    std::int64_t words() const { return 4 * letters; }
    double cycles(std::int64_t groups) const;
    void include(KernelBuilder& builder) const;

    std::int64_t letters;
};

}  // namespace clarion
