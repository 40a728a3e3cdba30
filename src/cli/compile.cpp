#include "cli/commands.hpp"
#include "cli/common/job.hpp"
#include "core/files.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "measure/clock.hpp"

namespace clarion::cli {

void compile_model(const ModelOptions& options, const std::filesystem::path& file) {
    Job job = load_job(options);
    pin_input_shapes(job);
    if (file.has_parent_path()) make_folder(file.parent_path());

    const Engine engine = open_announced_engine(options);
    const double seconds = time_of([&] { save_program(file, engine, job.topology, job.compile_options); });
    fmt::print("Compiled in {:.2f} s\nSaved {}: {}\n", seconds, with_prefix(size_of_file(file), "B"),
               file.string());
}

}  // namespace clarion::cli
