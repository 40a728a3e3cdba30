#include "bench/perf_template.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace clarion::bench {
namespace {

/// What a token draws on.
struct Row {
    const Result& result;
    std::size_t index = 0;
    bool is_csv = false;
    /// The time that the token's modifier picks.
    double seconds = 0;

    std::string field(const std::string& text) const { return is_csv ? csv_field(text) : text; }
    std::string user_field(const std::string& text) const {
        return is_csv ? csv_field(spreadsheet_text(text)) : text;
    }
    double rate(double amount) const { return seconds > 0 ? amount / seconds : 0; }
    double bytes() const { return result.work.input_bytes + result.work.output_bytes; }
    const std::optional<Problem>& problem() const { return result.problem; }
};

using Text = std::string;
template <typename Value>
using Tokens = std::map<std::string, Value (*)(const Row&)>;

// clang-format off
const Tokens<Text> text_tokens{
    {"idx",    [](const Row& row) { return std::to_string(row.index); }},
    {"engine", [](const Row& row) { return row.field(row.result.device); }},
    {"impl",   [](const Row& row) { return join(row.result.kernels, "+"); }},
    {"axes",   [](const Row& row) { return row.user_field(row.result.state.label()); }},
    {"dt",     [](const Row& row) { return row.result.state.text("dt", row.problem() ? "f32" : "model"); }},
    {"driver", [](const Row& row) { return Text(row.problem() ? name_of(row.problem()->driver) : "model"); }},
    {"name",   [](const Row& row) { return row.user_field(row.problem() ? row.problem()->name : row.result.benchmark); }},
    {"desc",   [](const Row& row) { return row.problem() ? row.problem()->descriptor : ""; }},
    {"DESC",   [](const Row& row) { return row.problem() ? row.problem()->fields : ""; }},
    {"prb",    [](const Row& row) { return row.problem() ? row.field(command_of(*row.problem())) : row.user_field(row.result.benchmark); }},
};

const Tokens<double> number_tokens{
    {"time",    [](const Row& row) { return row.seconds * 1e3; }},
    {"ctime",   [](const Row& row) { return row.result.compile_seconds * 1e3; }},
    {"ops",     [](const Row& row) { return row.result.work.operations; }},
    {"flops",   [](const Row& row) { return row.rate(row.result.work.operations); }},
    {"ibytes",  [](const Row& row) { return row.result.work.input_bytes; }},
    {"obytes",  [](const Row& row) { return row.result.work.output_bytes; }},
    {"iobytes", [](const Row& row) { return row.bytes(); }},
    {"bw",      [](const Row& row) { return row.rate(row.bytes()); }},
};
// clang-format on

/// Runs back to back come closest to benchdnn's way of timing.
double seconds_of(const Result& result, char statistic) {
    const std::optional<Measurement>& measurement = result.batch  ? result.batch
                                                    : result.cold ? result.cold
                                                                  : result.latency;
    if (!measurement) return 0;
    const Samples& samples = measurement->samples;
    return statistic == '0' ? samples.mean() : statistic == '+' ? samples.maximum() : samples.minimum();
}

std::string fill_token(const std::string& token, Row row) {
    if (const auto text = text_tokens.find(token); text != text_tokens.end()) return text->second(row);

    std::string name = token;
    const auto take_modifier = [&](std::string_view letters) {
        const char letter = name[0];
        if (!contains(letters, letter)) return '\0';
        name.erase(0, 1);
        return letter;
    };
    row.seconds = seconds_of(row.result, take_modifier("-0+"));
    const char prefix = take_modifier("KMG");
    const double scale = prefix == 'K' ? 1e3 : prefix == 'M' ? 1e6 : prefix == 'G' ? 1e9 : 1;
    if (const auto number = number_tokens.find(name); number != number_tokens.end())
        return fmt::format("{:g}", number->second(row) / scale);

    const auto list = [](const auto& tokens) {
        return join(map(tokens, [](const auto& entry) { return '%' + entry.first + '%'; }), " ");
    };
    fail(ErrorCode::invalid_argument,
         "%{}% is no token. The tokens are {} and, each with an optional -, 0 or + and then K, M or G before "
         "its name, {}",
         token, list(text_tokens), list(number_tokens));
}

}  // namespace

PerfTemplate::PerfTemplate(const std::string& text) : text_(text) {
    const std::string figures = "%Gops%,%+ctime%,%-time%,%-Gflops%,%0time%,%0Gflops%";
    if (text == "def") text_ = "perf,%engine%,%impl%,%name%,%prb%," + figures;
    if (text == "csv") text_ = "perf,%engine%,%impl%,%name%,%dt%,%DESC%," + figures;
    require(std::ranges::count(text_, '%') % 2 == 0, "a token in '{}' lacks its closing %", text_);
    fill({}, 0);  // An unknown token should fail before any time is spent on measuring.
}

std::string PerfTemplate::fill(const Result& result, std::size_t index) const {
    const Row row{result, index, contains(text_, ',')};
    std::string line;
    bool is_token = false;
    for (const std::string& part : split(text_, '%')) {
        line += !is_token ? part : part.empty() ? "%" : fill_token(part, row);
        is_token = !is_token;
    }
    return line;
}

}  // namespace clarion::bench
