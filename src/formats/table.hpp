#pragma once

#include <string>
#include <vector>

namespace clarion {

/// A header, then rows of as many cells.
using Table = std::vector<std::vector<std::string>>;

/// Aligned, so that it also reads well in a terminal. Columns of numbers are aligned to the right.
std::string to_markdown(const Table& table);
std::string to_csv(const Table& table);

/// Quoted if it has to be.
std::string csv_field(const std::string& text);
/// A name from a user, with a leading apostrophe if a spreadsheet would take it for a formula.
std::string spreadsheet_text(const std::string& text);

/// Three or four digits with a prefix from n to T, as in "1.25 ms" or "412 GB/s".
std::string with_prefix(double value, std::string_view unit);
std::string as_percent(double share);

}  // namespace clarion
