// Turns each ONNX model of a folder into a saved program, in place, or removes it if Clarion cannot import
// it.

#include "formats/saved_program.hpp"

#include <clarion/error.hpp>

int main(int count, char** arguments) {
    namespace fs = std::filesystem;
    if (count != 2) return 2;
    for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(arguments[1]), {})) {
        try {
            clarion::write_saved_program(file, clarion::load_onnx(file), {});
        } catch (const clarion::Error&) {
            fs::remove(file);
        }
    }
    return 0;
}
