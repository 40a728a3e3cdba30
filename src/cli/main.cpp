#include "cli/commands.hpp"
#include "cli/common/arguments.hpp"

int main(int count, char** arguments) {
    using namespace clarion::cli;
    CLI::App application("Runs neural networks on any OpenCL device.", "clarion");
    application.set_version_flag("--version", "clarion " CLARION_VERSION);
    application.require_subcommand(1);

    bool as_json = false;
    CLI::App* const devices = application.add_subcommand("devices", "List the OpenCL devices");
    devices->add_flag("--json", as_json, "Print JSON");
    devices->callback([&] { show_devices(as_json); });

    ModelOptions options;
    CLI::App* const run = application.add_subcommand("run", "Run a model and write its outputs");
    add_model_options(*run, options);
    run->callback([&] { run_model(options); });

    return run_application(application, count, arguments);
}
