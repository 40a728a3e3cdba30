// The XML of custom kernels, with the formulas of its work sizes.

#include "formats/custom_layers.hpp"

#include "tests/fuzz/target.hpp"

void clarion::testing::read(const tests::ScratchFolder& folder, std::string content) {
    static const std::filesystem::path source = folder.write("kernel.cl", "");
    read_custom_layers(folder.write("layers.xml", content));
}
