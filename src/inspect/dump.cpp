#include "core/errors.hpp"
#include "formats/text.hpp"
#include "inspect/drawings.hpp"
#include "inspect/graph_json.hpp"
#include "inspect/profile_reports.hpp"
#include "runtime/program.hpp"
#include "runtime/settled_sizes.hpp"

namespace clarion {
namespace {

constexpr int dump_format = 1;

Json profile_json(const Profile& profile, const CompiledProgram& program) {
    Json launches = Json::array();
    for (const Profile::Launch& launch : profile.launches)
        launches.push_back({{"node", program.steps[launches.size()].nodes.back()},
                            {"name", launch.node},
                            {"primitive", launch.primitive},
                            {"kernel", launch.kernel},
                            {"count", launch.count},
                            {"seconds", launch.seconds},
                            {"alone_seconds", launch.alone_seconds},
                            {"operations", launch.operations},
                            {"bytes", launch.bytes}});
    return {{"whole_seconds", profile.whole_seconds},
            {"enqueue_seconds", profile.enqueue_seconds},
            {"operation_ceiling", profile.operation_ceiling},
            {"bandwidth_ceiling", profile.bandwidth_ceiling},
            {"launches", launches}};
}

/// The Trace Event format, which Perfetto and Chrome read. Its times are microseconds.
Json chrome_trace(const Profile& profile, const std::string& device) {
    Json events =
        Json::array({{{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", device}}}}});
    for (const Profile::Launch& launch : profile.launches)
        events.push_back(
            {{"name", launch.node},
             {"cat", launch.primitive},
             {"ph", "X"},
             {"pid", 1},
             {"tid", 1},
             {"ts", launch.begin_seconds * 1e6},
             {"dur", (launch.end_seconds - launch.begin_seconds) * 1e6},
             {"args",
              {{"kernel", launch.kernel}, {"operations", launch.operations}, {"bytes", launch.bytes}}}});
    return {{"traceEvents", events}};
}

void write_sources(const std::filesystem::path& folder, const CompiledProgram& program,
                   const DeviceProfile& device) {
    make_folder(folder / "kernels");
    write_text(folder / "kernels/prelude.cl", program_prelude(device, IndexWidth::narrow));
    for (const KernelCode& kernel : program.kernels) write_text(folder / source_file_of(kernel), kernel.text);
}

/// The profile, if any, has only this segment's launches.
void dump_segment(const Engine& engine, const Topology& topology, const CompileOptions& options,
                  const std::filesystem::path& folder, const DumpOptions& how) {
    make_folder(folder);
    make_folder(folder / "passes");
    const Target target = target_of(engine.impl(), options);
    Json graph;
    std::vector<std::string> pass_files;
    // Each is written at once, so that a compilation that fails leaves the passes that led up to it.
    const CompiledProgram program =
        compile(topology, target, options, [&](std::string_view pass, const Graph& after) {
            graph = {{"format", dump_format}, {"device", engine.device().name}, {"pass", pass}};
            graph.update(graph_json(after));
            pass_files.push_back(fmt::format("passes/{:02}_{}.json", pass_files.size(), pass));
            write_text(folder / pass_files.back(), to_text(graph));
        });

    graph.erase("pass");
    graph["passes"] = pass_files;
    add_program(graph, program, plan_queues(program, options), target.device);
    write_text(folder / "program.json", to_text(graph));
    write_text(folder / "program.dot", program_dot(graph));
    write_sources(folder, program, target.device);

    Json times;
    if (how.profile) {
        require(std::ranges::equal(how.profile->launches, program.steps, {}, &Profile::Launch::node,
                                   [](const Step& step) { return step.selected.info.name; }),
                "the profile is of another program");
        times = profile_json(*how.profile, program);
        write_text(folder / "profile.json", to_text(times));
    }
    write_text(folder / "report.html", program_html(how.title, graph, times));
}

std::optional<Profile> part_of(std::optional<Profile> profile, std::size_t segment) {
    if (profile)
        std::erase_if(profile->launches,
                      [&](const Profile::Launch& launch) { return launch.segment != segment; });
    return profile && !profile->launches.empty() ? profile : std::nullopt;
}

}  // namespace

void dump(const Engine& engine, const Topology& topology, const CompileOptions& options,
          const std::filesystem::path& folder, const DumpOptions& how) {
    if (const std::optional<Segmentation> cut = settle_and_cut(engine.impl(), topology, options)) {
        const std::size_t last = cut->earlier.size();
        for (std::size_t index = 0; index <= last; ++index) {
            const Segment& segment = index == last ? cut->last : cut->earlier[index];
            dump_segment(engine, segment.topology, segment.options,
                         index == last ? folder : folder / fmt::format("segment_{}", index),
                         {fmt::format("{}, segment {} of 0 to {}", how.title, index, last),
                          part_of(how.profile, index)});
        }
    } else {
        dump_segment(engine, topology, options, folder, how);
    }
    if (!how.profile) return;
    write_text(folder / "profile.csv", profile_csv(*how.profile));
    write_text(folder / "trace.json", to_text(chrome_trace(*how.profile, engine.device().name)));
}

}  // namespace clarion
