#include "bench/comparison.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/table.hpp"

#include <cmath>

namespace clarion::bench {
namespace {

constexpr std::array change_names{"same", "faster", "slower", "unknown", "removed", "added"};

void add_differences(std::vector<Difference>& differences, const SavedResult& before,
                     const SavedResult& after) {
    constexpr std::string_view mean = "/mean";
    for (const auto& [tag, seconds] : before.figures) {
        if (!tag.ends_with(mean) || !after.figures.contains(tag)) continue;
        Difference difference{before.benchmark, before.axes, tag.substr(0, tag.size() - mean.size()), seconds,
                              after.figures.at(tag)};
        const std::string noise = difference.measurement + "/noise";
        if (before.figures.contains(noise) && after.figures.contains(noise)) {
            difference.noise = std::max(before.figures.at(noise), after.figures.at(noise));
            const bool is_within = std::abs(difference.after - seconds) <= *difference.noise * seconds;
            difference.change = is_within                    ? Change::same
                                : difference.after < seconds ? Change::faster
                                                             : Change::slower;
        }
        differences.push_back(difference);
    }
}

}  // namespace

std::vector<Difference> compare(const std::vector<SavedResult>& before, std::vector<SavedResult> after) {
    const bool share_a_device = std::ranges::any_of(before, [&](const SavedResult& result) {
        return std::ranges::count(after, result.device, &SavedResult::device) > 0;
    });
    std::vector<Difference> differences;
    for (const SavedResult& old : before) {
        const auto partner = std::ranges::find_if(after, [&](const SavedResult& other) {
            return other.benchmark == old.benchmark && other.axes == old.axes &&
                   (other.device == old.device || !share_a_device);
        });
        if (partner == after.end()) {
            differences.push_back({.benchmark = old.benchmark, .axes = old.axes, .change = Change::removed});
            continue;
        }
        add_differences(differences, old, *partner);
        after.erase(partner);
    }
    for (const SavedResult& fresh : after)
        differences.push_back({.benchmark = fresh.benchmark, .axes = fresh.axes, .change = Change::added});
    return differences;
}

std::string markdown_report(const std::vector<Difference>& differences) {
    Table table{{"Benchmark", "Axes", "Time", "Before", "After", "Difference", "Noise", "Verdict"}};
    std::map<Change, int> counts;
    for (const auto& [benchmark, axes, measurement, before, after, noise, change] : differences) {
        ++counts[change];
        std::vector<std::string> figures(4);
        if (!measurement.empty())
            figures = {with_prefix(before, "s"), with_prefix(after, "s"),
                       fmt::format("{:+.1f}%", (after / before - 1) * 100), noise ? as_percent(*noise) : ""};
        table.push_back({benchmark, axes, measurement, figures[0], figures[1], figures[2], figures[3],
                         change_names.at(static_cast<int>(change))});
    }
    const auto tally = [](const auto& entry) {
        return fmt::format("{} {}", entry.second, change_names.at(static_cast<int>(entry.first)));
    };
    return fmt::format("{}\n{}\n", to_markdown(table), join(map(counts, tally)));
}

}  // namespace clarion::bench
