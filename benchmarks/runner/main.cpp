#include "benchmarks/runner/benchmark.hpp"
#include "cli/common/arguments.hpp"

int main(int count, char** arguments) {
    using namespace clarion::cli;
    CLI::App application("Times a model whose inputs are already on the device.", "clarion_benchmark");
    BenchmarkOptions options;
    add_model_options(application, options.model);
    application.add_flag("--host-to-host", options.host_to_host,
                         "Time the inputs' upload and the outputs' download too");
    application.add_option("--threads", options.threads, "Also time requests from host to host on so many");
    application.add_option("--tune", options.tuning_seconds, "Tune first for about so many seconds");
    add_output_folder(application, options.model);
    application.add_flag("--profile", options.profile, "Write the time of each launch to profile.txt");
    application.add_flag("--wait", options.wait, "Print 'ready' before timing, and wait for a line of input");
    application.callback([&] { run_benchmark(options); });
    return run_application(application, count, arguments);
}
