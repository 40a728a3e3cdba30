#include "bench/comparison.hpp"
#include "bench/perf_template.hpp"
#include "core/utility.hpp"
#include "tests/bench/support.hpp"

namespace clarion::bench {
namespace {

Measurement measurement_of(const std::vector<double>& milliseconds) {
    Measurement measurement;
    for (const double value : milliseconds) measurement.samples.add(value / 1e3);
    return measurement;
}

/// 2e9 operations on 6 MB, at 1 to 4 ms in batches and 10 ms when cold.
Result product_result(const std::string& name = "square") {
    const Problem problem =
        expand({Driver::matmul, "1000x1000:1000x1000n" + name, {parse_axis("dt=f16")}})[0];
    return {.benchmark = "matmul " + name,
            .state = problem.state,
            .device = "Abacus",
            .problem = problem,
            .kernels = {"pack", "tiled"},
            .work = problem.work,
            .compile_seconds = 0.25,
            .peak_bandwidth = 1.2e9,
            .cold = measurement_of({10, 10, 10, 10, 10}),
            .batch = measurement_of({1, 1, 4})};
}

TEST(PerfTemplate, EveryTokenAndModifier) {
    const std::pair<std::string, std::string> cases[] = {
        {"%idx%", "7"},
        {"%engine%", "Abacus"},
        {"%impl%", "pack+tiled"},
        {"%axes%", "dt=f16"},
        {"%dt%", "f16"},
        {"%driver%", "matmul"},
        {"%name%", "square"},
        {"%desc%", "1000x1000:1000x1000"},
        {"%DESC%", "1000x1000:1000x1000"},
        {"%prb%", R"(--matmul --dt=f16 1000x1000:1000x1000_n"square")"},
        {"%time%", "1"},
        {"%-time%", "1"},
        {"%0time%", "2"},
        {"%+time%", "4"},
        {"%+ctime%", "250"},
        {"%ops%", "2e+09"},
        {"%Gops%", "2"},
        {"%-Gflops%", "2000"},
        {"%0Gflops%", "1000"},
        {"%+Mflops%", "500000"},
        {"%Kibytes%", "4000"},
        {"%Mobytes%", "2"},
        {"%Miobytes%", "6"},
        {"%0Gbw%", "3"},
        {"100%% in %time% ms", "100% in 1 ms"}};
    for (const auto& [text, line] : cases)
        EXPECT_EQ(PerfTemplate(text).fill(product_result(), 7), line) << text;
}

TEST(PerfTemplate, ThePresetsAreCsv) {
    EXPECT_EQ(
        PerfTemplate("def").fill(product_result(), 0),
        R"(perf,Abacus,pack+tiled,square,"--matmul --dt=f16 1000x1000:1000x1000_n""square""",2,250,1,2000,2,1000)");
    EXPECT_EQ(PerfTemplate("csv").fill(product_result("=A1,2"), 0),
              R"(perf,Abacus,pack+tiled,"'=A1,2",f16,1000x1000:1000x1000,2,250,1,2000,2,1000)");
}

TEST(PerfTemplate, AnUnknownTokenListsTheKnownOnes) {
    EXPECT_THAT(error_of([] { PerfTemplate("%prb%,%0Gflips%"); }),
                AllOf(HasSubstr("%0Gflips% is no token"), HasSubstr("%impl%"), HasSubstr("%flops%")));
    EXPECT_THAT(error_of([] { PerfTemplate("%Gimpl%"); }), HasSubstr("is no token"));
    EXPECT_THAT(error_of([] { PerfTemplate("%prb%,%time"); }), HasSubstr("closing %"));
}

TEST(Reports, MarkdownShowsRatesAndWhatWasSkipped) {
    const Result skipped{.benchmark = "a|b", .device = "Abacus", .skipped = "too fast"};
    EXPECT_EQ(markdown_report({product_result(), skipped}), R"(## Abacus

| Benchmark | dt  | Kernel     |  Cold | Noise |  Arithmetic |    Elements | Bandwidth | Of peak | Batch | Remark            |
|-----------|-----|------------|------:|------:|------------:|------------:|----------:|--------:|------:|-------------------|
| square    | f16 | pack+tiled | 10 ms |  0.0% | 200 GFLOP/s | 100 Melem/s |  600 MB/s |   50.0% |  2 ms |                   |
| a\|b      |     |            |       |       |             |             |           |         |       | skipped: too fast |
)");
}

TEST(Reports, CsvHasAColumnForEachTag) {
    const auto lines = split(csv_report({product_result("\"x\"")}), '\n');
    EXPECT_THAT(lines[0],
                testing::StartsWith("benchmark,device,dt,kernels,compile/time,cold/samples,cold/mean,"));
    EXPECT_THAT(lines[1], testing::StartsWith(R"("matmul ""x""",Abacus,f16,pack+tiled,0.25,5,0.01,)"));
}

TEST(Reports, AModelHasPercentilesAndThroughput) {
    const Result model{.latency = measurement_of({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}),
                       .overlapped = measurement_of({4})};
    std::map<std::string, double> figures;
    for (const Summary& summary : summarize(model)) figures[summary.tag] = summary.value;
    EXPECT_DOUBLE_EQ(figures.at("latency/p50"), 6e-3);
    EXPECT_DOUBLE_EQ(figures.at("latency/p99"), 10.9e-3);
    EXPECT_DOUBLE_EQ(figures.at("overlapped/run_rate"), 250);
}

std::vector<SavedResult> saved(const std::vector<Result>& results) {
    const Scratch scratch;
    return read_json_report(scratch.write("report.json", json_report(results)));
}

Result timed(const std::string& name, const std::vector<double>& milliseconds,
             const std::string& device = "Abacus") {
    return {.benchmark = name, .device = device, .cold = measurement_of(milliseconds)};
}

std::vector<Change> changes(const std::vector<Result>& before, const std::vector<Result>& after) {
    return map(compare(saved(before), saved(after)), std::mem_fn(&Difference::change));
}

TEST(Comparison, AChangeMustExceedTheNoiseOfBoth) {
    const Result noisy = timed("a", {9, 11, 9, 11, 10});  // 10 ms, with a noise of 10%.
    const auto steady = [](double time) { return timed("a", std::vector(5, time)); };
    EXPECT_THAT(changes({noisy}, {steady(10.9)}), ElementsAre(Change::same));
    EXPECT_THAT(changes({steady(10.9)}, {noisy}), ElementsAre(Change::same));
    EXPECT_THAT(changes({noisy}, {steady(11.1)}), ElementsAre(Change::slower));
    EXPECT_THAT(changes({noisy}, {steady(8.9)}), ElementsAre(Change::faster));
    EXPECT_THAT(changes({noisy}, {timed("a", {100})}), ElementsAre(Change::unknown));
    EXPECT_THAT(markdown_report(compare(saved({noisy}), saved({steady(12)}))),
                AllOf(HasSubstr("+20.0% | 10.0% | slower"), HasSubstr("\n1 slower\n")));
}

TEST(Comparison, PairsByDeviceUnlessTheReportsShareNone) {
    const std::vector fast(5, 1.0);
    const std::vector slow(5, 2.0);
    EXPECT_THAT(changes({timed("a", fast, "X"), timed("a", slow, "Y")},
                        {timed("a", slow, "Y"), timed("b", slow, "Y")}),
                ElementsAre(Change::removed, Change::same, Change::added));
    EXPECT_THAT(changes({timed("a", fast, "X")}, {timed("a", slow, "Y")}), ElementsAre(Change::slower));
}

TEST(Comparison, AnotherFileIsRefused) {
    const Scratch scratch;
    for (const char* text : {"", "[]", "{\"format\": 1}", R"({"format": 1, "results": [{"benchmark": 3}]})"})
        EXPECT_THAT(error_of([&] { read_json_report(scratch.write("other.json", text)); }),
                    HasSubstr("other.json: it is not a report"));
}

}  // namespace
}  // namespace clarion::bench
