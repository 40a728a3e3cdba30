#pragma once

#include <clarion/inspect.hpp>

namespace clarion {

/// Markdown: a table of the launches, one of the primitives, and the totals.
std::string profile_text(const Profile& profile);

/// `op,name,msec` for each launch repeated alone, and their total.
std::string profile_csv(const Profile& profile);

}  // namespace clarion
