#include "core/kernel_binary.hpp"
#include "core/topology.hpp"
#include "formats/records.hpp"
#include "formats/saved_program.hpp"
#include "tests/embedding/scratch.hpp"

#include <gmock/gmock.h>

namespace clarion::tests {
namespace {

using testing::HasSubstr;

class SavedProgramFile : public testing::Test {
protected:
    SavedProgramFile() {
        Topology topology;
        const Dimension rows = Dimension::symbol("x[0]");
        const Value x = topology.add("вход \"x\"", Input{.shape = {rows, 2}});
        const Value bias = topology.add("", Constant{Tensor({2}, {1.5F, -2})});
        const Value sum = topology.add("", Pointwise{Function::add}, {x, bias});
        topology.add_name("sum", sum);
        topology.add_output("y", topology.add("flat", Reshape{{rows * 2}}, {sum}));

        const auto binaries = std::make_shared<KernelBinaries>();
        binaries->push_back({{"key"}, Tensor({3}, {'z', 'z', 'z'}).convert(ElementType::u8)});
        write_saved_program(path, topology,
                            {.precision = Precision::f16, .shapes = {{"x", {3, 2}}}, .binaries = binaries});
        content = content_of(path);
    }

    SavedProgram read(const std::string& bytes) const {
        return read_saved_program(folder.write("other", bytes));
    }

    ScratchFolder folder;
    std::filesystem::path path = folder.path() / "program";
    std::string content;
};

TEST_F(SavedProgramFile, KeepsTheTopologyOptionsAndBinaries) {
    EXPECT_TRUE(is_saved_program(path));
    const auto [topology, options] = read_saved_program(path);
    EXPECT_EQ(topology.inputs().at(0).name, "вход \"x\"");
    EXPECT_EQ(to_string(topology.outputs().at(0).type), "f32[2 * x[0]]");
    EXPECT_EQ(topology.find("sum"), Value{2});
    EXPECT_EQ(std::get<Constant>(topology.impl().nodes[1].primitive).value.to_floats(),
              (std::vector{1.5F, -2.F}));
    EXPECT_EQ(options.precision, Precision::f16);
    EXPECT_EQ(to_string(options.shapes.at("x")), "[3, 2]");
    EXPECT_EQ(options.binaries->at(0).code.bytes().size(), 3);

    write_saved_program(path, topology, options);
    EXPECT_EQ(content_of(path), content);
}

TEST_F(SavedProgramFile, DropsADamagedBinary) {
    content[content.rfind("zzz")] = 'y';
    EXPECT_TRUE(read(content).options.binaries->empty());
}

TEST_F(SavedProgramFile, NeverYieldsAnotherGraphWhenDamaged) {
    const std::size_t binary_record = content.rfind("binary");
    for (std::size_t place = 0; place < content.size(); place += 7) {
        EXPECT_THROW(read(content.substr(0, place)), Error) << place;
        std::string damaged = content;
        damaged[place] ^= 0x10;
        try {
            const auto [topology, options] = read(damaged);
            write_saved_program(path, topology, options);
            EXPECT_EQ(content_of(path).substr(0, binary_record), content.substr(0, binary_record)) << place;
        } catch (const Error& error) {
            EXPECT_EQ(error.code(), ErrorCode::invalid_file);
        }
    }
}

TEST_F(SavedProgramFile, RefusesALaterFormat) {
    std::ostringstream later(content.substr(0, 8), std::ios::ate);
    write_record(later, "format", {{"version", {2}}});
    EXPECT_THAT(message_of([&] { read(later.str()); }), HasSubstr("format version 2"));
}

}  // namespace
}  // namespace clarion::tests
