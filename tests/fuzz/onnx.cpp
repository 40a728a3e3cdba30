// The importer, and the compiler on what it accepts.

#include "tests/fuzz/compile.hpp"
#include "tests/fuzz/target.hpp"

void clarion::testing::read(const tests::ScratchFolder& folder, std::string content) {
    compile_segments(load_onnx(folder.write("model.onnx", content)), {}, {.is_cpu = content.size() % 2 == 0});
}
