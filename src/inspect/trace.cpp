#include "inspect/trace.hpp"

#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/npy.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "inspect/device_tensor.hpp"
#include "inspect/values.hpp"
#include "measure/clock.hpp"

#include <cstdio>

namespace clarion {
namespace {

/// One launch of one instance, and the looks at its outputs.
class TracedLaunch {
public:
    TracedLaunch(const Network::Impl& network, std::size_t index, const TraceOptions& options)
        : options_(options),
          queue_(network.queue()),
          instance_(network.instances()[index]),
          info_(instance_.step().selected.info),
          outputs_(outputs_of(network, instance_)),
          record_{.launch = network.earlier_launches + index, .node = info_.name, .kernel = info_.kernel} {}

    void run() {
        // An instance may update a state in place, so each repeat starts from the same bytes.
        std::vector<std::vector<std::byte>> before;
        if (options_.repeats > 0)
            before = map(outputs_, [&](const DeviceTensor& output) { return output.read_span(queue_); });

        queue_.finish();
        const Stopwatch stopwatch;
        instance_.enqueue(queue_);
        record_.enqueue_seconds = stopwatch.seconds();
        at_node(info_.name, [&] { queue_.finish(); });
        record_.finish_seconds = stopwatch.seconds();

        for (const DeviceTensor& output : outputs_) record_.outputs.push_back(look_at(output));
        for (int repeat = 0; repeat < options_.repeats; ++repeat) record_.varying_repeats += varies(before);
        options_.callback(record_);
        if (options_.stop_at_non_finite) at_node(info_.name, [&] { refuse_non_finite(); });
    }

private:
    TraceRecord::Output look_at(const DeviceTensor& output) const {
        TraceRecord::Output seen{output.type()};
        if (options_.level < 2 && !options_.stop_at_non_finite && options_.repeats == 0) return seen;
        const Tensor tensor = output.read(queue_);
        seen.values = summarize_values(tensor);
        if (options_.level < 3) return seen;
        seen.file =
            options_.folder / fmt::format("launch_{:04}_{}.npy", record_.launch, record_.outputs.size());
        write_npy(seen.file, tensor);
        return seen;
    }

    bool varies(const std::vector<std::vector<std::byte>>& before) const {
        for (std::size_t index = 0; index < outputs_.size(); ++index)
            outputs_[index].write_span(queue_, before[index]);
        instance_.enqueue(queue_);
        return !std::ranges::equal(
            outputs_, record_.outputs, [&](const DeviceTensor& output, const auto& first) {
                return summarize_values(output.read(queue_)).hash == first.values->hash;
            });
    }

    void refuse_non_finite() const {
        const std::string fused =
            info_.absorbed.empty() ? "" : ", with the fused '" + join(info_.absorbed, "', '") + "',";
        for (const auto& [type, values, file] : record_.outputs)
            require(values->infinite + values->nan == 0,
                    "it{} is the first to produce values that are not finite: {} infinite and {} NaN in {}",
                    fused, values->infinite, values->nan, type);
    }

    const TraceOptions& options_;
    const Queue& queue_;
    const PrimitiveInstance& instance_;
    const NodeInfo& info_;
    std::vector<DeviceTensor> outputs_;
    TraceRecord record_;
};

std::string describe(const ValueSummary& values) {
    std::vector<std::string> classes;
    for (const auto& [count, name] : {std::pair{values.normal, "normal"},
                                      {values.subnormal, "subnormal"},
                                      {values.zero, "zero"},
                                      {values.infinite, "inf"},
                                      {values.nan, "NaN"}})
        if (count > 0) classes.push_back(fmt::format("{} {}", count, name));
    if (classes.empty()) return "    no values\n";

    const auto spell = [](const std::vector<double>& numbers) {
        return join(map(numbers, [](double number) { return fmt::format("{:g}", number); }), " ");
    };
    const std::int64_t count = values.normal + values.subnormal + values.zero + values.infinite + values.nan;
    const std::string_view gap = count > values.first.size() + values.last.size() ? " ... "
                                 : values.last.empty()                            ? ""
                                                                                  : " ";
    return fmt::format(
        "    {}: {}{}{}\n    minimum {:g}, maximum {:g}, mean {:g}, deviation {:g}, hash {:016x}\n",
        join(classes), spell(values.first), gap, spell(values.last), values.minimum, values.maximum,
        values.mean, values.deviation, values.hash);
}

}  // namespace

std::string to_string(const TraceRecord& record) {
    const auto types =
        map(record.outputs, [](const TraceRecord::Output& output) { return to_string(output.type); });
    std::string text = fmt::format(
        "{} '{}' {} by {}: enqueued in {}, finished in {}\n", record.launch, record.node, join(types),
        record.kernel, with_prefix(record.enqueue_seconds, "s"), with_prefix(record.finish_seconds, "s"));
    for (const TraceRecord::Output& output : record.outputs) {
        if (output.values) text += describe(*output.values);
        if (!output.file.empty()) text += fmt::format("    written to {}\n", output.file.string());
    }
    if (record.varying_repeats > 0) text += fmt::format("    VARIES in {} repeats\n", record.varying_repeats);
    return text;
}

void set_trace(Network& network, const std::optional<TraceOptions>& options) {
    if (!options) {
        network.impl().tracer = nullptr;
        return;
    }
    TraceOptions complete = *options;
    require(complete.level >= 1 && complete.level <= 3, "a trace's level is 1, 2 or 3, not {}",
            complete.level);
    require(complete.repeats >= 0, "a trace's repeats cannot be negative");
    if (complete.level == 3) make_folder(complete.folder);
    if (!complete.callback)
        complete.callback = [](const TraceRecord& record) { std::fputs(to_string(record).c_str(), stderr); };
    network.impl().tracer = [complete](const Network::Impl& running, std::size_t index) {
        TracedLaunch(running, index, complete).run();
    };
}

int trace_level_from_environment() {
    const std::string text = Environment::read().trace;
    const std::optional<int> level = text.empty() ? 0 : parse_number<int>(text);
    require(level && *level >= 0 && *level <= 3, "CLARION_TRACE is 0, 1, 2 or 3, not '{}'", text);
    return *level;
}

}  // namespace clarion
