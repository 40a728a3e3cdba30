#include "bench/batch_file.hpp"
#include "core/utility.hpp"
#include "tests/bench/support.hpp"

namespace clarion::bench {
namespace {

std::vector<AxisValue> integers(const Integers& values) { return {values.begin(), values.end()}; }

std::vector<std::string> commands_of(const std::vector<Case>& cases) {
    std::vector<std::string> commands;
    for (const Case& source : cases)
        for (const Problem& problem : expand(source)) commands.push_back(command_of(problem));
    return commands;
}

Problem problem_of(Driver driver, const std::string& descriptor, const std::vector<std::string>& axes = {}) {
    return expand({driver, descriptor, map(axes, parse_axis)}).at(0);
}

TEST(Axes, EachKindIsRead) {
    EXPECT_EQ(parse_axis("n=3").values, integers({3}));
    EXPECT_EQ(parse_axis("n=[1, 2, -5]").values, integers({1, 2, -5}));
    EXPECT_EQ(parse_axis("n=2:4").values, integers({2, 3, 4}));
    EXPECT_EQ(parse_axis("n=[0:10:4]").values, integers({0, 4, 8}));
    EXPECT_EQ(parse_axis("n[pow2]=[0:40:20]").values, integers({1, 1 << 20, std::int64_t{1} << 40}));
    EXPECT_EQ(parse_axis("n[pow2]=3").name, "n");
    EXPECT_THAT(parse_axis("share=0,0.5").values, ElementsAre(AxisValue(0.0), AxisValue(0.5)));
    EXPECT_THAT(map(parse_axis("share=0:0.3:0.1").values, text_of), ElementsAre("0", "0.1", "0.2", "0.3"));
    EXPECT_THAT(parse_axis("dt=f16,u8").values,
                ElementsAre(AxisValue(ElementType::f16), AxisValue(ElementType::u8)));
    EXPECT_THAT(parse_axis("kernel=auto,7").values, ElementsAre(AxisValue("auto"), AxisValue("7")));
}

TEST(Axes, AWrongOneIsNamedWithItsFault) {
    const std::pair<std::string, std::string> cases[] = {
        {"n", "not like NAME="},          {"=1", "not like NAME="},
        {"n[log]=1", "not like NAME="},   {"n=", "a value is missing"},
        {"n=1,,2", "a value is missing"}, {"n=5:1", "must rise"},
        {"n=1:5:0", "must rise"},         {"n=a:b", "a range is like"},
        {"n=0:inf", "a range is like"},   {"n[pow2]=63", "from 0 to 62"},
        {"n[pow2]=0.5", "from 0 to 62"},  {"n=1:1000000000000", "more than 100000"}};
    for (const auto& entry : cases)
        EXPECT_THAT(error_of([&] { parse_axis(entry.first); }),
                    AllOf(HasSubstr(entry.first), HasSubstr(entry.second)));
}

TEST(Axes, TheProductHasEveryCombinationOnce) {
    const auto states = product({parse_axis("n=1,2"), parse_axis("dt=f32,f16"), parse_axis("mode=fast")});
    EXPECT_THAT(map(states, std::mem_fn(&State::label)),
                ElementsAre("n=1 dt=f32 mode=fast", "n=2 dt=f32 mode=fast", "n=1 dt=f16 mode=fast",
                            "n=2 dt=f16 mode=fast"));
    EXPECT_EQ(product({}).size(), 1);
    EXPECT_THAT(error_of([] { product({parse_axis("m=1:1000"), parse_axis("n=1:1000")}); }),
                HasSubstr("more than"));
}

TEST(Descriptors, AConvolutionIsFilledIn) {
    const Problem stem = problem_of(Driver::conv, R"(mb1ic3ih224oc64oh112kh7sh2ph3n"stem")");
    EXPECT_EQ(stem.name, "stem");
    EXPECT_EQ(stem.descriptor, "mb1ic3oc64_ih224oh112kh7sh2dh0ph3_iw224ow112kw7sw2dw0pw3");
    EXPECT_EQ(stem.fields, "1,1,3,1,224,224,64,1,112,112,1,7,7,1,2,2,0,3,3,0,0,0");
    EXPECT_EQ(stem.operands[1].shape, (Shape{64, 3, 7, 7}));
    EXPECT_EQ(std::get<Convolution>(stem.primitive).window.pads_end, (Shape{2, 2}));
    EXPECT_EQ(stem.work.operations, 2.0 * 64 * 112 * 112 * 3 * 7 * 7);
    EXPECT_EQ(stem.work.input_bytes, 4 * (3 * 224 * 224 + 64 * 3 * 7 * 7 + 64));
    EXPECT_EQ(stem.work.output_bytes, 4 * 64 * 112 * 112);
}

TEST(Descriptors, WhatIsLeftOutFollowsFromTheRest) {
    const std::pair<std::string, std::string> cases[] = {
        {"ic4oc8iw10kw3", "mb2ic4oc8_iw10ow8kw3sw1dw0pw0"},
        {"ic4oc8iw10ow10kw3dw1", "mb2ic4oc8_iw10ow10kw3sw1dw1pw2"},
        {"g4_mb3_ic4oc8_iw56ow28kw1sw2_nshell ate the quotes", "g4mb3ic4oc8_iw56ow28kw1sw2dw0pw0"},
        {"ic1oc1ih5kh1iw7kw3pw1", "mb2ic1oc1_ih5oh5kh1sh1dh0ph0_iw7ow7kw3sw1dw0pw1"},
        {"ic1oc1id4kd2", "mb2ic1oc1_id4od3kd2sd1dd0pd0_ih4oh3kh2sh1dh0ph0_iw4ow3kw2sw1dw0pw0"}};
    for (const auto& [given, full] : cases) {
        EXPECT_EQ(problem_of(Driver::conv, given).descriptor, full);
        EXPECT_EQ(problem_of(Driver::conv, full).descriptor, full);
    }
    EXPECT_EQ(std::get<Convolution>(problem_of(Driver::conv, cases[1].first).primitive).window.dilations,
              Integers{2});
}

TEST(Descriptors, PoolingTakesItsModeAndBatchFromAxes) {
    const Problem pool = problem_of(Driver::pool, "mb1ic64ih112oh56kh3sh2", {"alg=avg_p", "mb=8", "dt=f16"});
    EXPECT_EQ(std::get<Pooling>(pool.primitive).mode, PoolingMode::average_with_padding);
    EXPECT_EQ(pool.work.output_bytes, 2 * 8 * 64 * 56 * 56);
    EXPECT_EQ(command_of(pool),
              "--pool --alg=avg_p --dt=f16 mb8ic64_ih112oh56kh3sh2dh0ph0_iw112ow56kw3sw2dw0pw0");
}

TEST(Descriptors, OnlyASharedMatrixIsAWeight) {
    const Problem product = problem_of(Driver::matmul, R"(8x64x32:1x32x16:8x64x16_n"query")");
    EXPECT_EQ(product.name, "query");
    EXPECT_EQ(product.work.operations, 2 * 8 * 64 * 32 * 16);
    EXPECT_TRUE(product.operands[1].is_weight);
    EXPECT_FALSE(problem_of(Driver::matmul, "8x64x32:8x32x16").operands[1].is_weight);
}

TEST(Descriptors, PlaceholdersTakeTheValuesOfAxes) {
    EXPECT_THAT(
        commands_of({{Driver::matmul, "{n}x4:4x{n}", {parse_axis("n[pow2]=1,3"), parse_axis("mb=1,2")}}}),
        ElementsAre("--matmul 2x4:4x2", "--matmul 8x4:4x8"));
}

TEST(Descriptors, AWrongOneIsNamedWithItsFault) {
    const std::tuple<Driver, std::string, std::string> cases[] = {
        {Driver::conv, "ic3ih8kh3", "oc is missing"},
        {Driver::conv, "ic3oc4", "ih is missing"},
        {Driver::conv, "ic3oc4ih8kh3zz1", "'zz' is none of the fields mb, ic"},
        {Driver::conv, "ic3ic3", "ic is given twice"},
        {Driver::conv, "ic3oc4ih8kh3sh0", "sh takes a number from 1"},
        {Driver::conv, "ic3oc4ih8kh3ph-1", "ph takes a number from 0"},
        {Driver::conv, "ic3oc4ih99999999999999999999kh3", "ih takes a number"},
        {Driver::conv, "ic3oc4ih2kh3", "larger than the padded image"},
        {Driver::conv, "ic3oc4ih8oh2kh3", "oh is 2, but 6 windows fit"},
        {Driver::conv, "g2ic3oc4ih8kh3", "multiples of g"},
        {Driver::pool, "ic3oc4ih8kh3", "'oc' is none of the fields"},
        {Driver::matmul, "2x3", "a product is like"},
        {Driver::matmul, "2x3:3x", "'3x' is not like"},
        {Driver::matmul, "2x3:3x4:2x5", "has the shape [2, 4]"},
        {Driver::matmul, "2x3:4x5", "the descriptor '2x3:4x5'"},
        {Driver::copy, "{count}", "names no axis"},
        {Driver::copy, "4000000000x4000000000x4000000000", "the descriptor"}};
    for (const auto& entry : cases)
        EXPECT_THAT(error_of([&] { problem_of(std::get<0>(entry), std::get<1>(entry)); }),
                    HasSubstr(std::get<2>(entry)));
    EXPECT_THAT(error_of([] { problem_of(Driver::matmul, "2x2:2x2", {"dt=bf16"}); }), HasSubstr("not bf16"));
}

TEST(BatchFiles, OptionsHoldUntilTheyAreReplacedOrReset) {
    const Scratch scratch;
    scratch.write("shapes/small", "4x4:4x4 # A comment with a \" in it.\n");
    const auto file =
        scratch.write("all", "\xEF\xBB\xBF# Saved on Windows.\r\n\r\n"
                             "  2x2:2x2n\"a # b\"\t--dt=f32,\\\r\n   f16 --batch=shapes/small\r\n"
                             "--reset --copy --axis=n=5,6 {n}");
    EXPECT_THAT(commands_of(read_batch_file(file, {Driver::matmul, {parse_axis("dt=f16")}})),
                ElementsAre("--matmul --dt=f16 2x2:2x2_n\"a # b\"", "--matmul --dt=f32 4x4:4x4",
                            "--matmul --dt=f16 4x4:4x4", "--copy 5", "--copy 6"));
}

TEST(BatchFiles, AFaultIsGivenWithItsLine) {
    const Scratch scratch;
    const std::pair<std::string_view, std::string> cases[] = {
        {"--copy 4\n\n4y4", "batch:3: the descriptor '4y4'"},
        {"4x4", "batch:1: '4x4' needs one of --conv, --pool"},
        {"--conv\n--attr-post-ops=relu", "batch:2: --attr-post-ops is none of the options"},
        {"--batch=batch", "includes itself"},
        {"--batch=absent", "absent: cannot read it"},
        {"# Nothing.", "holds no descriptor"},
        {{"\xFF\xFE-\0-\0", 6}, "not UTF-8"}};
    for (const auto& entry : cases)
        EXPECT_THAT(error_of([&] { read_batch_file(scratch.write("batch", entry.first), {}); }),
                    HasSubstr(entry.second));
}

}  // namespace
}  // namespace clarion::bench
