#include "bench/reports.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/json.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace clarion::bench {
namespace {

constexpr int json_format = 1;

/// A table whose columns are the union of those of its rows, in order of first appearance within each group.
class SparseTable {
public:
    enum Group { subject, axes, details, figures, remarks };

    void add_row() { rows_.emplace_back(); }

    void set(Group group, const std::string& key, const std::string& heading, const std::string& cell) {
        const Column column{group, key, heading};
        if (!contains(columns_, column))
            columns_.insert(std::ranges::upper_bound(columns_, group, {}, &Column::group), column);
        rows_.back()[column] = cell;
    }

    void set(Group group, const std::string& heading, const std::string& cell) {
        set(group, heading, heading, cell);
    }

    Table table() const {
        Table table{map(columns_, [](const Column& column) { return column.heading; })};
        for (auto row : rows_)
            table.push_back(map(columns_, [&](const Column& column) { return row[column]; }));
        return table;
    }

private:
    struct Column {
        Group group;
        std::string key;
        std::string heading;
        auto operator<=>(const Column&) const = default;
    };

    std::vector<Column> columns_;
    std::vector<std::map<Column, std::string>> rows_;
};

std::string display(const Summary& summary) {
    return summary.unit == Unit::share ? as_percent(summary.value)
                                       : with_prefix(summary.value, symbol_of(summary.unit));
}

/// Why each kind of sampling ended.
std::map<std::string, Stop> stops_of(const Result& result) {
    std::map<std::string, Stop> stops;
    for (const auto& [name, measurement] : {std::pair{"cold", &result.cold},
                                            {"batch", &result.batch},
                                            {"latency", &result.latency},
                                            {"overlapped", &result.overlapped},
                                            {"host_to_host", &result.host_to_host}})
        if (*measurement) stops[name] = (*measurement)->stop;
    return stops;
}

void add_markdown_row(SparseTable& table, const Result& result) {
    table.add_row();
    const bool has_name = result.problem && !result.problem->name.empty();
    table.set(SparseTable::subject, "Benchmark", has_name ? result.problem->name : result.benchmark);
    for (const auto& [axis, value] : result.state.values) table.set(SparseTable::axes, axis, text_of(value));
    if (result.problem) table.set(SparseTable::details, "Kernel", join(result.kernels, "+"));
    for (const Summary& summary : summarize(result))
        if (!summary.heading.empty())
            table.set(SparseTable::figures, summary.tag, summary.heading, display(summary));

    std::vector<std::string> timed_out;
    for (const auto& [name, stop] : stops_of(result))
        if (stop == Stop::timed_out) timed_out.push_back(name);
    if (!timed_out.empty()) table.set(SparseTable::remarks, "Remark", "timed out: " + join(timed_out));
    if (!result.skipped.empty()) table.set(SparseTable::remarks, "Remark", "skipped: " + result.skipped);
}

Json json_of(const AxisValue& value) {
    return std::visit(Overloaded{[](ElementType type) { return Json(to_string(type)); },
                                 [](const auto& other) { return Json(other); }},
                      value);
}

Json json_of(const Result& result) {
    Json json{{"benchmark", result.benchmark}, {"axes", Json::object()},  {"device", result.device},
              {"kernels", result.kernels},     {"stops", Json::object()}, {"summaries", Json::object()}};
    for (const auto& [axis, value] : result.state.values) json["axes"][axis] = json_of(value);
    for (const auto& [name, stop] : stops_of(result)) json["stops"][name] = name_of(stop);
    for (const Summary& summary : summarize(result))
        json["summaries"][summary.tag] = {{"value", summary.value}, {"unit", symbol_of(summary.unit)}};
    if (!result.skipped.empty()) json["skipped"] = result.skipped;
    return json;
}

SavedResult saved_result(const Json& json) {
    SavedResult result{.benchmark = json.at("benchmark"), .device = json.at("device")};
    std::set<std::string> axes;  // Sorted, so that the order of the options does not matter.
    for (const auto& [axis, value] : json.at("axes").items())
        axes.insert(axis + '=' + (value.is_string() ? value.get<std::string>() : value.dump()));
    result.axes = join(axes, " ");
    for (const auto& [tag, summary] : json.at("summaries").items()) result.figures[tag] = summary.at("value");
    return result;
}

}  // namespace

std::string markdown_report(const std::vector<Result>& results) {
    std::vector<std::string> devices;
    for (const Result& result : results)
        if (!contains(devices, result.device)) devices.push_back(result.device);
    const auto section = [&](const std::string& device) {
        SparseTable table;
        for (const Result& result : results)
            if (result.device == device) add_markdown_row(table, result);
        return fmt::format("## {}\n\n{}", device, to_markdown(table.table()));
    };
    return join(map(devices, section), "\n");
}

std::string csv_report(const std::vector<Result>& results) {
    SparseTable table;
    for (const Result& result : results) {
        table.add_row();
        table.set(SparseTable::subject, "benchmark", spreadsheet_text(result.benchmark));
        table.set(SparseTable::subject, "device", result.device);
        for (const auto& [axis, value] : result.state.values) {
            const bool is_text = std::holds_alternative<std::string>(value);
            table.set(SparseTable::axes, spreadsheet_text(axis),
                      is_text ? spreadsheet_text(text_of(value)) : text_of(value));
        }
        table.set(SparseTable::details, "kernels", join(result.kernels, "+"));
        for (const Summary& summary : summarize(result))
            table.set(SparseTable::figures, summary.tag, fmt::format("{}", summary.value));
        table.set(SparseTable::remarks, "skipped", result.skipped);
    }
    return to_csv(table.table());
}

std::string json_report(const std::vector<Result>& results) {
    Json list = Json::array();
    for (const Result& result : results) list.push_back(json_of(result));
    return to_text({{"format", json_format}, {"results", list}});
}

std::vector<SavedResult> read_json_report(const std::filesystem::path& path) try {
    const Json report = Json::parse(read_text(path));
    if (report.at("format") != json_format)
        fail(ErrorCode::invalid_file, "{}: its format is {}, not {}", path.string(), report["format"].dump(),
             json_format);
    std::vector<SavedResult> results;
    for (const Json& result : report.at("results"))
        if (!result.contains("skipped")) results.push_back(saved_result(result));
    return results;
} catch (const Json::exception& error) {
    fail(ErrorCode::invalid_file, "{}: it is not a report of `clarion bench --json`: {}", path.string(),
         error.what());
}

}  // namespace clarion::bench
