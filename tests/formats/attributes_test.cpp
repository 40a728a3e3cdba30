#include "core/attributes.hpp"
#include "core/shape_rules.hpp"
#include "tests/embedding/scratch.hpp"

#include <gmock/gmock.h>

#include <random>

namespace clarion::tests {
namespace {

using testing::HasSubstr;

Dimension random_size(std::mt19937& random, int depth) {
    const std::array names{"n", "x[0]", "a \"b\" + c", "2d", "min", "размер"};
    if (depth == 0)
        return random() % 2 ? Dimension::symbol(names[random() % names.size()]) : int(random() % 19) - 9;
    const Dimension left = random_size(random, depth - 1);
    const Dimension right = random_size(random, depth - 1);
    switch (random() % 5) {
        case 0: return left + right;
        case 1: return left * right;
        case 2: return min(left, right);
        case 3: return max(left, right);
        default: return right == 0 ? left : floor_divide(left, right);
    }
}

TEST(Formula, ReadsBackWhatItWrites) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 300; ++trial) {
        const Dimension size = random_size(random, trial % 4);
        EXPECT_TRUE(parse_dimension(formula_of(size)) == size) << formula_of(size);
    }
}

TEST(Formula, FollowsIntegerArithmetic) {
    EXPECT_EQ(formula_of(parse_sizes("2+3*4, 20-5-3, (17+15)/16*16, 7/2*2, 17 % 5")), "[14, 12, 32, 6, 2]");
    EXPECT_EQ(formula_of(parse_tensor_type("bool[]")), "bool[]");
}

TEST(Formula, SaysWhereItIsWrong) {
    EXPECT_THAT(message_of([] { parse_dimension("2 *"); }), HasSubstr("a number or a name after 3"));
    EXPECT_THAT(message_of([] { parse_dimension("99999999999999999999"); }), HasSubstr("not a 64-bit"));
    EXPECT_THAT(message_of([] { parse_dimension(std::string(100000, '(')); }), HasSubstr("less nesting"));
}

TEST(Attributes, MakeEveryPrimitiveAgain) {
    for (const std::string_view name : primitive_names())
        EXPECT_EQ(name_of(make_primitive(name, attributes_of(make_primitive(name, {})))), name);
}

TEST(Attributes, SetFieldsByName) {
    const auto pooling = std::get<Pooling>(make_primitive(
        "pooling",
        {{"mode", {"average"}}, {"kernel", {2, 3}}, {"pads_end", {"n + 1", 0}}, {"ceil_mode", {1}}}));
    EXPECT_EQ(pooling.mode, PoolingMode::average);
    EXPECT_EQ(pooling.kernel, (Integers{2, 3}));
    EXPECT_EQ(to_string(pooling.window.pads_end), "[n + 1, 0]");
    EXPECT_TRUE(pooling.ceil_mode);
}

TEST(Attributes, ListWhatIsKnown) {
    const auto message = [](std::string_view name, const Attributes& attributes) {
        return message_of([&] { make_primitive(name, attributes); });
    };
    EXPECT_THAT(message("conv", {}), HasSubstr("input, constant, convolution"));
    EXPECT_THAT(message("concat", {{"axes", {1}}}), HasSubstr("no attribute 'axes'; there are axis"));
    EXPECT_THAT(message("concat", {{"axis", {1.5}}}), HasSubstr("'axis': it takes an integer, not a float"));
    EXPECT_THAT(message("reduce", {{"reduction", {"avg"}}}), HasSubstr("'avg' is none of sum, mean, max"));
}

}  // namespace
}  // namespace clarion::tests
