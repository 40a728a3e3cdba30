#include "formats/custom_layers.hpp"
#include "tests/embedding/scratch.hpp"

#include <gmock/gmock.h>

namespace clarion::tests {
namespace {

using testing::HasSubstr;
using Role = CustomLayer::Argument::Role;

const std::string layer_xml = R"(<CustomLayer name="Blend" type="SimpleGPU" version="1">
  <Kernel entry="blend">
    <Source filename="first.cl"/>
    <Source filename="second.cl"/>
    <Define name="WEIGHTS" type="float[]" param="weights" default="1,2"/>
  </Kernel>
  <Buffers>
    <Tensor arg-index="2" type="output" port-index="0"/>
    <Data arg-index="1" name="table"/>
    <Tensor arg-index="0" type="input" port-index="1" format="byxf"/>
  </Buffers>
  <CompilerOptions options="-cl-mad-enable"/>
  <CompilerOptions options="-DFAST"/>
  <WorkSizes dim="input 1" global="(X+7)/8*8, y, B*F" local="8,1,1"/>
</CustomLayer>
)";

class CustomLayerFile : public testing::Test {
protected:
    CustomLayers read(const std::string& xml) const {
        folder.write("first.cl", "// first");
        folder.write("second.cl", "\xEF\xBB\xBF// second");
        return read_custom_layers(folder.write("layers.xml", xml));
    }

    static std::string edited(const std::string& from, const std::string& to) {
        return std::string(layer_xml).replace(layer_xml.find(from), from.size(), to);
    }

    std::string refusal(const std::string& from, const std::string& to) const {
        return message_of([&] { read(edited(from, to)); });
    }

    ScratchFolder folder;
};

TEST_F(CustomLayerFile, GivesEveryPart) {
    const CustomLayer layer = read(layer_xml).at("Blend");
    EXPECT_EQ(layer.source, "// first\n// second\n");
    EXPECT_EQ(layer.options, "-cl-mad-enable -DFAST");
    EXPECT_EQ(layer.defines.at(0).array_type, "float[]");
    EXPECT_EQ(layer.arguments.at(0).format, "BYXF");
    EXPECT_EQ(layer.arguments.at(0).port, 1);
    EXPECT_EQ(layer.arguments.at(1).attribute, "table");
    EXPECT_EQ(layer.arguments.at(2).role, Role::output);
    EXPECT_EQ(layer.global_size.at(0).substitute({{"X", 9}}).value(), 16);
    EXPECT_EQ(layer.global_size.at(1).to_string(), "Y");
    EXPECT_EQ(layer.measured_input, 1);
}

TEST_F(CustomLayerFile, MayHoldSeveralLayersWithOrWithoutARoot) {
    const std::string both = layer_xml + edited("Blend", "Other");
    EXPECT_EQ(read("\xEF\xBB\xBF<?xml version=\"1.0\"?>\r\n<!-- two -->\r\n" + both).size(), 2);
    EXPECT_EQ(read("<Layers>" + both + "</Layers>").size(), 2);
}

TEST_F(CustomLayerFile, NamesEachMistake) {
    EXPECT_THAT(refusal("second.cl", "third.cl"), HasSubstr("third.cl: cannot read it"));
    EXPECT_THAT(refusal("<WorkSizes", "<Worksizes"), HasSubstr("but not <Worksizes>"));
    EXPECT_THAT(refusal("arg-index=\"2\"", "arg-index=\"3\""), HasSubstr("'Blend': nothing has arg-index 2"));
    EXPECT_THAT(refusal("param=", "Param="), HasSubstr("<Define> has no attribute 'Param'; it takes name"));
    EXPECT_THAT(refusal("local=", "locals="), HasSubstr("<WorkSizes> has no attribute 'locals'"));
    EXPECT_THAT(refusal("byxf", "nhwc"), HasSubstr("'NHWC' of <Tensor> is none of BFYX"));
    EXPECT_THAT(refusal("B*F", "B*Z"), HasSubstr("but not 'Z'"));
    EXPECT_THAT(refusal("SimpleGPU", "MVCL"), HasSubstr("is none of SimpleGPU"));
    EXPECT_THAT(refusal("</Kernel>", ""), HasSubstr("layers.xml: it is not XML"));
}

}  // namespace
}  // namespace clarion::tests
