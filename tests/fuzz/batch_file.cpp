// All that `clarion bench` reads. The first line is a template, and the rest a batch file or a JSON report.

#include "bench/batch_file.hpp"

#include "bench/comparison.hpp"
#include "bench/perf_template.hpp"
#include "tests/fuzz/target.hpp"

void clarion::testing::read(const tests::ScratchFolder& folder, std::string content) {
    using namespace bench;
    const std::size_t end = std::min(content.find('\n'), content.size());
    const PerfTemplate line(content.substr(0, end));
    const std::filesystem::path file = folder.write("shapes", content.substr(end));
    if (content.find("\n{") == end) {
        markdown_report(compare(read_json_report(file), read_json_report(file)));
        return;
    }
    const Problem problem = expand(read_batch_file(file, {}).back()).back();
    line.fill({.state = problem.state, .problem = problem}, 0);
}
