#include "formats/npy.hpp"

#include "core/enum_names.hpp"
#include "tests/fuzz/target.hpp"

void clarion::testing::read(const tests::ScratchFolder& folder, std::string content) {
    const std::filesystem::path file = folder.write("array.npy", content);
    read_npy(file);
    read_npy(file, static_cast<ElementType>(static_cast<unsigned char>(content.back()) %
                                            enum_names<ElementType>.size()));
}
