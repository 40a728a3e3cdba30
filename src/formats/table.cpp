#include "formats/table.hpp"

#include "core/utility.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace clarion {
namespace {

std::string markdown_cell(const std::string& text) {
    std::string cell;
    for (const char letter : text) {
        if (contains(std::string_view("|\\<["), letter)) cell += '\\';
        cell += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
    return cell;
}

std::size_t letter_count(const std::string& text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

bool is_figure(const std::string& cell) {
    return cell.empty() || contains(std::string_view("+-0123456789"), cell[0]);
}

}  // namespace

std::string to_markdown(const Table& table) {
    const Table cells = map(table, [](const auto& row) { return map(row, markdown_cell); });
    std::vector<std::string> lines(cells.size(), "|");
    std::string rule = "|";
    for (std::size_t column = 0; column < cells[0].size(); ++column) {
        std::size_t width = 1;
        for (const auto& row : cells) width = std::max(width, letter_count(row[column]));
        const bool to_right = std::all_of(cells.begin() + 1, cells.end(),
                                          [&](const auto& row) { return is_figure(row[column]); });
        for (std::size_t row = 0; row < cells.size(); ++row) {
            const std::string& cell = cells[row][column];
            const std::string gap(width - letter_count(cell), ' ');
            lines[row] += fmt::format(" {} |", to_right ? gap + cell : cell + gap);
        }
        rule += std::string(width + 1, '-') + (to_right ? ":|" : "-|");
    }
    lines.insert(lines.begin() + 1, rule);
    return join(lines, "\n") + '\n';
}

std::string to_csv(const Table& table) {
    std::string text;
    for (const auto& row : table) text += join(map(row, csv_field), ",") + '\n';
    return text;
}

std::string csv_field(const std::string& text) {
    if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
    std::string field = "\"";
    for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
    return field + '"';
}

std::string spreadsheet_text(const std::string& text) {
    return text.find_first_of("=+-@\t\r") == 0 ? "'" + text : text;
}

std::string with_prefix(double value, std::string_view unit) {
    constexpr std::array prefixes{"n", "u", "m", "", "k", "M", "G", "T"};
    constexpr int plain = 3;
    const bool has_size = value != 0 && std::isfinite(value);
    const int thousands = has_size ? static_cast<int>(std::floor(std::log10(std::abs(value)) / 3)) : 0;
    const int index = std::clamp<int>(plain + thousands, 0, prefixes.size() - 1);
    return fmt::format("{:.4g} {}{}", value / std::pow(1e3, index - plain), prefixes[index], unit);
}

std::string as_percent(double share) { return fmt::format("{:.1f}%", share * 100); }

}  // namespace clarion
