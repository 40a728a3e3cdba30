#pragma once

// Each command prints its result on standard output, and throws if it fails.

#include "cli/common/model_options.hpp"

namespace clarion::cli {

void show_devices(bool as_json);
void run_model(const ModelOptions& options);

}  // namespace clarion::cli
