#include "core/formula.hpp"
#include "core/shape.hpp"
#include "tests/support/errors.hpp"

#include <cmath>
#include <random>

namespace clarion::testing {
namespace {

const Dimension rows = Dimension::symbol("rows");
const Dimension columns = Dimension::symbol("columns");

/// An expression, and its value by ordinary arithmetic.
struct Sample {
    Dimension expression;
    std::int64_t value;
};

Sample random_sample(std::mt19937& random, const Bindings& bindings, int depth) {
    if (depth == 0) {
        const Dimension leaf =
            std::array<Dimension, 3>{rows, columns, static_cast<int>(random() % 13) - 4}[random() % 3];
        return {leaf, leaf.substitute(bindings).value()};
    }
    const auto [left, x] = random_sample(random, bindings, depth - 1);
    const auto [right, y] = random_sample(random, bindings, static_cast<int>(random() % depth));
    switch (random() % 6) {
        case 0: return {left - right, x - y};
        case 1: return {left * right, x * y};
        case 2: return {min(left, right), std::min(x, y)};
        case 3: return {max(left, right), std::max(x, y)};
        case 4:
            // Only constant divisors may be negative.
            if (y > 0 || (y < 0 && right.is_constant()))
                return {floor_divide(left, right), std::llround(std::floor(static_cast<double>(x) / y))};
            [[fallthrough]];
        default: return {left + right, x + y};
    }
}

void for_each_sample(const std::function<void(const Sample&, const Sample&, const Bindings&)>& check) {
    std::mt19937 random(1);
    for (int count = 0; count < 2000 && !::testing::Test::HasFailure(); ++count) {
        const Bindings bindings{{"rows", random() % 12}, {"columns", random() % 12}};
        const Sample first = random_sample(random, bindings, 4);
        SCOPED_TRACE(first.expression.to_string());
        check(first, random_sample(random, bindings, 2), bindings);
    }
}

TEST(Dimensions, SimplifyingKeepsTheValue) {
    for_each_sample([](const Sample& sample, const Sample& /*other*/, const Bindings& bindings) {
        EXPECT_EQ(sample.expression.substitute(bindings).value(), sample.value);
        const Dimension partly = sample.expression.substitute({{"rows", bindings.at("rows")}});
        EXPECT_EQ(partly.substitute(bindings).value(), sample.value);
    });
}

TEST(Dimensions, ProofsHold) {
    for_each_sample([](const Sample& sample, const Sample& other, const Bindings& /*bindings*/) {
        EXPECT_TRUE(!sample.expression.is_non_negative() || sample.value >= 0);
        EXPECT_TRUE(!is_multiple(sample.expression, 4) || sample.value % 4 == 0);
        EXPECT_TRUE(sample.expression != other.expression || sample.value == other.value);
    });
}

TEST(Dimensions, TheFormIsCanonical) {
    for_each_sample([](const Sample& first, const Sample& second, const Bindings& /*bindings*/) {
        const Dimension& left = first.expression;
        const Dimension& right = second.expression;
        EXPECT_TRUE(left + right - left == right);
        EXPECT_TRUE((left + rows) * right == right * rows + right * left);
        EXPECT_TRUE(min(left, right) == min(right, left));
        EXPECT_TRUE(floor_divide(left * 6 + 5, 6) == left);
    });
}

TEST(Dimensions, HalvingTwiceIsQuartering) {
    EXPECT_TRUE(ceil_divide(ceil_divide(rows, 2), 2) == ceil_divide(rows, 4));
}

TEST(Dimensions, SymbolsAreListed) {
    EXPECT_EQ(max(rows, floor_divide(columns, 2)).symbols(), (std::set<std::string>{"columns", "rows"}));
    EXPECT_EQ((rows + 1 - 1).symbol_name(), "rows");
    EXPECT_EQ((rows * 2).symbol_name(), std::nullopt);
    EXPECT_EQ(to_string(Shape{rows * 2 + 1, 3}), "[2 * rows + 1, 3]");
}

TEST(Dimensions, ErrorsSayWhy) {
    EXPECT_TRUE(fails_with([] { rows.value(); }, "rows is not a constant"));
    EXPECT_TRUE(fails_with([] { floor_divide(rows, 0); }, "divided by zero"));
    EXPECT_TRUE(fails_with([] { element_count({std::int64_t{1} << 62, 4}); }, "overflows"));
}

TEST(Dimensions, WhatASliceLeavesIsNoMoreThanThereWas) {
    EXPECT_EQ(max(rows - max(rows - 3, 0), 0) + max(rows - 3, 0), rows);
    EXPECT_EQ(min(floor_divide(rows, 2), rows), floor_divide(rows, 2));
    EXPECT_TRUE((ceil_divide(rows, 7) * 7 - rows).is_non_negative());
    EXPECT_FALSE((floor_divide(rows, 7) * 7 - rows).is_non_negative());
}

/// Its written form would have 3 ^ `steps` atoms.
Dimension tangled(Dimension size, const Dimension& other, int steps) {
    for (int step = 0; step < steps; ++step)
        size = max(floor_divide(size * size, other + size + 1), min(size + step % 3, other));
    return size;
}

TEST(Dimensions, AFormulaMayBeOfAnyLength) {
    constexpr int steps = 3000;
    const Dimension size = tangled(rows, columns, steps);
    EXPECT_EQ(size, tangled(rows, columns, steps));
    EXPECT_NE(size.to_string(), tangled(rows, columns, steps - 1).to_string());
    EXPECT_LT(size.to_string().size(), 500);
    EXPECT_EQ(size.symbols(), (std::set<std::string>{"columns", "rows"}));
    for (const std::int64_t other : {50'000, 9, 50'000})
        EXPECT_EQ(size.substitute({{"rows", 5}, {"columns", other}}), tangled(5, other, steps));
}

TEST(Dimensions, ALongFormulaCanBeWrittenAndPartlyBound) {
    const Dimension size = tangled(rows, columns, 100);
    EXPECT_EQ(parse_sizes(formula_of(Shape{size, size + 1})), (Shape{size, size + 1}));
    EXPECT_EQ(size.substitute({{"columns", 70}}).substitute({{"rows", 3}}), tangled(3, 70, 100));
    EXPECT_TRUE(fails_with([] { parse_dimension("let(rows, $2)"); }, "an earlier part"));
}

TEST(Dimensions, PowersOfASumAreNotMultipliedOutWithoutEnd) {
    Dimension size = rows - columns;
    for (int step = 0; step < 40; ++step) size = min(size * size, size * size + rows) * (rows - columns);
    EXPECT_EQ(size.substitute({{"rows", 0}, {"columns", 1}}), -1);
}

}  // namespace
}  // namespace clarion::testing
