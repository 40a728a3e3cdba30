#include "inspect/plain_build.hpp"

namespace clarion {

CompileOptions with_plain_kernels(CompileOptions options) {
    options.forced_kernels = kernel_names();
    std::erase_if(options.forced_kernels, [](const std::string& name) { return !name.ends_with("_plain"); });
    return options;
}

CompileOptions with_first_optimizations(CompileOptions options, std::size_t count) {
    const std::vector<std::string> names = optimization_names();
    options.disabled_optimizations.insert(names.begin() + count, names.end());
    options.disabled_optimizations.erase("trim");
    return options;
}

CompileOptions plain_build(CompileOptions options) {
    options.precision = Precision::f32;
    options.convert_ports = false;
    options.vendor_kernels = false;
    options.queue = QueueMode::in_order;
    return with_plain_kernels(with_first_optimizations(options, 0));
}

}  // namespace clarion
