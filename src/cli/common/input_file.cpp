#include "cli/common/input_file.hpp"

#include "core/files.hpp"
#include "formats/conversion.hpp"
#include "formats/image.hpp"
#include "formats/npy.hpp"
#include "onnx/reader.hpp"

#include <algorithm>
#include <cctype>

namespace clarion::cli {
namespace {

std::string extension_of(const std::filesystem::path& path) {
    std::string extension = path.extension().string();
    for (char& letter : extension)
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return extension;
}

Tensor read_any(const std::filesystem::path& path, const TensorType& wanted) {
    const std::string extension = extension_of(path);
    if (extension == ".npy") return read_npy(path, wanted.element);
    if (extension == ".png" || extension == ".jpg" || extension == ".jpeg") return read_image(path, wanted);
    return in_file(path, [&] {
        require(extension == ".pb", "an input file ends in .npy, .pb, .png, .jpg or .jpeg");
        return convert_input(onnx::read_tensor(path), wanted.element);
    });
}

}  // namespace

bool fits(const Shape& shape, const Shape& declared) {
    return std::ranges::equal(shape, declared, [](const Dimension& size, const Dimension& bound) {
        return size == bound || !bound.is_constant();
    });
}

Tensor read_input(const std::filesystem::path& path, const Port& port) {
    Tensor tensor = read_any(path, port.type);
    require(fits(tensor.type().shape, port.type.shape), "{}: its shape is {}, but the input '{}' takes {}",
            path.string(), tensor.type().shape, port.name, port.type.shape);
    return tensor;
}

Tensor read_expected_output(const std::filesystem::path& path) {
    if (extension_of(path) == ".npy") return read_npy(path);
    return in_file(path, [&] {
        require(extension_of(path) == ".pb", "an expected output ends in .npy or .pb");
        return onnx::read_tensor(path);
    });
}

}  // namespace clarion::cli
