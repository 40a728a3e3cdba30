#include "inspect/profile_reports.hpp"

#include "formats/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace clarion {
namespace {

struct Sum {
    int count = 0;
    double seconds = 0;
    double operations = 0;
    double bytes = 0;

    Sum& add(const Profile::Launch& launch) {
        count += launch.count;
        seconds += launch.seconds;
        operations += launch.operations;
        bytes += launch.bytes;
        return *this;
    }
};

/// A table whose rows end in the same figures.
class TimeTable {
public:
    TimeTable(const Profile& profile, const Sum& total, std::vector<std::string> header)
        : profile_(profile), total_(total) {
        header.insert(header.end(), {"Time", "Share", "Arithmetic", "Of ceiling", "Bandwidth", "Of ceiling"});
        table_.push_back(std::move(header));
    }

    void add(std::vector<std::string> row, const Sum& sum) {
        row.push_back(with_prefix(sum.seconds, "s"));
        row.push_back(total_.seconds > 0 ? as_percent(sum.seconds / total_.seconds) : "");
        const auto add_rate = [&](double amount, double ceiling, std::string_view unit) {
            const bool has_rate = amount > 0 && sum.seconds > 0;
            row.push_back(has_rate ? with_prefix(amount / sum.seconds, unit) : "");
            row.push_back(has_rate ? as_percent(amount / sum.seconds / ceiling) : "");
        };
        add_rate(sum.operations, profile_.operation_ceiling, "FLOP/s");
        add_rate(sum.bytes, profile_.bandwidth_ceiling, "B/s");
        table_.push_back(std::move(row));
    }

    std::string markdown() const { return to_markdown(table_); }

private:
    const Profile& profile_;
    const Sum& total_;
    Table table_;
};

/// The numbers of the launches, the slowest first.
std::vector<std::size_t> by_time(const Profile& profile) {
    std::vector<std::size_t> order(profile.launches.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::size_t index) { return profile.launches[index].seconds; });
    return order;
}

/// Empty if the whole list is as short.
std::string slowest_launches(const Profile& profile, const Sum& total) {
    constexpr std::size_t count = 5;
    if (profile.launches.size() <= count) return {};
    const std::vector<std::size_t> order = by_time(profile);
    TimeTable table(profile, total, {"Slowest launch", "Node", "Kernel"});
    for (const std::size_t index : std::span(order).first(count)) {
        const Profile::Launch& launch = profile.launches[index];
        table.add({std::to_string(index), launch.node, launch.kernel}, Sum().add(launch));
    }
    return table.markdown() + "\n";
}

/// Empty if there are none.
std::string nodes_on_plain_kernels(const Profile& profile) {
    Table table{{"Node on a plain kernel", "Time", "Not taken", "Why"}};
    for (const std::size_t index : by_time(profile)) {
        const Profile::Launch& launch = profile.launches[index];
        if (!launch.kernel.ends_with("_plain")) continue;
        std::string node = launch.node;
        std::string time = with_prefix(launch.seconds, "s");
        for (const auto& [kernel, reason] : launch.declined)
            table.push_back({std::exchange(node, ""), std::exchange(time, ""), kernel, reason});
    }
    return table.size() > 1 ? to_markdown(table) + "\n" : "";
}

}  // namespace

std::string profile_text(const Profile& profile) {
    Sum total;
    std::map<std::string, Sum> sums;
    for (const Profile::Launch& launch : profile.launches) {
        total.add(launch);
        sums[launch.primitive].add(launch);
    }

    TimeTable launches(profile, total, {"Launch", "Node", "Kernel"});
    for (int index = 0; const Profile::Launch& launch : profile.launches)
        launches.add({std::to_string(index++), launch.node, launch.kernel}, Sum().add(launch));

    std::vector<std::pair<std::string, Sum>> slowest_first(sums.begin(), sums.end());
    std::ranges::sort(slowest_first, std::greater{}, [](const auto& entry) { return entry.second.seconds; });
    slowest_first.emplace_back("all", total);
    TimeTable primitives(profile, total, {"Primitive", "Launches"});
    for (const auto& [primitive, sum] : slowest_first)
        primitives.add({primitive, std::to_string(sum.count)}, sum);

    return fmt::format("{}\n{}{}{}\nWhole run: {}, of which the launches take {} on the device ({})\n"
                       "Launch overhead: {} in all; the host needs {} to enqueue a launch\nCeilings: {} in a "
                       "large matmul, {} in a large copy\n",
                       launches.markdown(), nodes_on_plain_kernels(profile), slowest_launches(profile, total),
                       primitives.markdown(), with_prefix(profile.whole_seconds, "s"),
                       with_prefix(total.seconds, "s"), as_percent(total.seconds / profile.whole_seconds),
                       with_prefix(std::max(profile.whole_seconds - total.seconds, 0.0), "s"),
                       with_prefix(profile.enqueue_seconds / std::max(total.count, 1), "s"),
                       with_prefix(profile.operation_ceiling, "FLOP/s"),
                       with_prefix(profile.bandwidth_ceiling, "B/s"));
}

std::string profile_csv(const Profile& profile) {
    const auto milliseconds = [](double seconds) { return fmt::format("{:.6f}", seconds * 1e3); };
    Table table{{"op", "name", "msec"}};
    double total = 0;
    for (const Profile::Launch& launch : profile.launches) {
        table.push_back(
            {launch.primitive, spreadsheet_text(launch.node), milliseconds(launch.alone_seconds)});
        total += launch.alone_seconds;
    }
    table.push_back({"total", "", milliseconds(total)});
    return to_csv(table);
}

}  // namespace clarion
