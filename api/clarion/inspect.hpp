#pragma once

// Tools that find the node at fault when a result is wrong or slow. None costs anything until it is called.

#include <clarion/network.hpp>

#include <functional>

namespace clarion {

/// What a tensor holds.
struct ValueSummary {
    /// The number of values of each class. Integers are normal or zero.
    std::int64_t normal = 0;
    std::int64_t subnormal = 0;
    std::int64_t zero = 0;
    std::int64_t infinite = 0;
    std::int64_t nan = 0;
    /// Up to three of each, in row-major order. No value is in both.
    std::vector<double> first;
    std::vector<double> last;
    /// Of the finite values, or 0 if there is none.
    double minimum = 0;
    double maximum = 0;
    double mean = 0;
    double deviation = 0;
    /// Of the bytes in row-major order, so it does not depend on the layout.
    std::uint64_t hash = 0;
};

/// One launch of a traced run.
struct TraceRecord {
    struct Output {
        TensorType type;
        /// From level 2.
        std::optional<ValueSummary> values;
        /// At level 3.
        std::filesystem::path file;
    };

    /// Its place in the run, from 0.
    std::size_t launch = 0;
    std::string node;
    std::string kernel;
    /// On the host, from the start of the launch until it was enqueued and until it had finished.
    double enqueue_seconds = 0;
    double finish_seconds = 0;
    std::vector<Output> outputs;
    /// How many of `TraceOptions::repeats` gave other bytes than the first launch.
    int varying_repeats = 0;
};

/// A few lines for people, each with its line end.
CLARION_API std::string to_string(const TraceRecord& record);

struct TraceOptions {
    /// 1 gives times, 2 also summarises each output, and 3 also writes it to `folder`.
    int level = 1;
    std::filesystem::path folder = "trace";
    /// Makes `execute` throw at the first node that produces an infinity or a NaN, after its record.
    bool stop_at_non_finite = false;
    /// Launches each node this many more times, to find results that vary.
    int repeats = 0;
    /// Called inside `execute`. Without one, records go to standard error.
    std::function<void(const TraceRecord&)> callback;
};

/// Has each later `execute` wait for every launch and report it; no options switch that off again. A chain
/// of nodes is one launch, so compile with the optimization "chain" disabled to see each of them.
CLARION_API void set_trace(Network& network, const std::optional<TraceOptions>& options);

struct VerifyOptions {
    /// Where the plain build runs. By default, on the same engine.
    std::optional<Engine> reference_engine;
    /// One for each output, to stand in for the plain build's.
    std::vector<Tensor> expected;
    /// By default 1e-4, or 1e-2 if anything is computed with fewer bits than f32 has.
    std::optional<double> tolerance;
};

struct Verdict {
    struct Output {
        std::string name;
        TensorType type;
        Shape reference_shape;
        /// ‖result − reference‖ / ‖reference‖ for the worst batch item. Infinite if the shapes, an integer
        /// or a value that is not finite differ.
        double error = 0;
    };

    bool passed = false;
    double tolerance = 0;
    std::vector<Output> outputs;

    // What the search found after a mismatch. Each is empty if it does not apply.
    /// The first node of the topology that is wrong.
    std::string node;
    /// The kernel that a plain one must replace for the node to be right.
    std::string kernel;
    /// The first optimization that makes the node wrong.
    std::string optimization;
    /// All of it in a few sentences.
    std::string explanation;
};

/// Compares a program with the plain build: no optimizations, plain kernels and f32. After a mismatch it
/// compiles parts of the topology, and with parts of the compiler, until it has the cause.
CLARION_API Verdict verify(const Engine& engine, const Topology& topology, const CompileOptions& options,
                           const std::map<std::string, Tensor>& inputs, const VerifyOptions& how = {});

struct Profile {
    struct Launch {
        std::string node;
        std::string primitive;
        std::string kernel;
        /// Its segment, by the numbers of the dump's folders, after which comes the last.
        std::size_t segment = 0;
        /// How often a run launches it. The next four are those of the first time, multiplied by this.
        std::int64_t count = 1;
        /// Medians on the device: in its place in a run, and repeated alone.
        double seconds = 0;
        double alone_seconds = 0;
        /// The arithmetic that it must do, and the bytes that it must read and write.
        double operations = 0;
        double bytes = 0;
        /// Where it first began and ended on the device, from the start of the first launch, as if the
        /// segments followed one another without a pause.
        double begin_seconds = 0;
        double end_seconds = 0;
        /// As in `NodeInfo`.
        std::map<std::string, std::string> declined;
        std::string parameters;
    };

    std::vector<Launch> launches;
    /// Medians on the host, from the call of `execute` to its return and to the run's completion.
    double enqueue_seconds = 0;
    double whole_seconds = 0;
    /// What the device does in a second of a large matmul in the program's precision, and of a large copy.
    double operation_ceiling = 0;
    double bandwidth_ceiling = 0;
};

/// Runs a network whose inputs are set many times, and leaves its outputs and state undefined. Compile with
/// the optimization "chain" disabled to see each node.
CLARION_API Profile profile(const Engine& engine, Network& network);

struct DumpOptions {
    /// The heading of the report.
    std::string title = "Program";
    /// Of a program with the same topology and options. Adds times to the report, and files of their own.
    std::optional<Profile> profile;
};

/// Compiles for the engine without building a kernel, and writes the graph after each pass, the program, its
/// kernels' sources and an HTML report. Equal arguments give equal bytes.
CLARION_API void dump(const Engine& engine, const Topology& topology, const CompileOptions& options,
                      const std::filesystem::path& folder, const DumpOptions& how = {});

}  // namespace clarion
