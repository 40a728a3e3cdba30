#include "core/layout.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace clarion::testing {
namespace {

Layout row_major(const Shape& shape) { return Layout::row_major({ElementType::f32, shape}); }

/// The address of each element, in row-major order.
Integers addresses(const Layout& layout) {
    Integers all{layout.offset.value()};
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
        Integers longer;
        for (const std::int64_t start : all)
            for (std::int64_t index = 0; index < layout.shape[axis].value(); ++index)
                longer.push_back(start + index * layout.strides[axis].value());
        all = longer;
    }
    return all;
}

TEST(Layouts, ViewsAddressTheRightElements) {
    const Layout matrix = row_major({2, 3});
    EXPECT_EQ(addresses(matrix.permuted({1, 0})), (Integers{0, 3, 1, 4, 2, 5}));
    EXPECT_EQ(addresses(matrix.sliced({1, 2, 2, -2})), (Integers{2, 0, 5, 3}));
    EXPECT_EQ(addresses(row_major({2, 1}).broadcast({2, 2, 2})), (Integers{0, 0, 1, 1, 0, 0, 1, 1}));
}

TEST(Layouts, AReshapedViewKeepsEveryAddress) {
    std::mt19937 random(1);
    int views = 0;
    for (int count = 0; count < 2000; ++count) {
        Shape shape(4);
        for (Dimension& size : shape) size = 1 + random() % 4;
        Integers order = axis_range(0, 4);
        std::swap(order[random() % 4], order[random() % 4]);
        const std::int64_t axis = random() % 4;
        const Layout source = Layout::dense({ElementType::f32, shape}, order)
                                  .sliced({axis, 0, 1 + random() % shape[axis].value()});
        Shape target;
        for (std::int64_t rest = element_count(source.shape).value(); rest > 1;) {
            const std::int64_t size = 1 + random() % 6;
            if (rest % size != 0) continue;
            target.emplace_back(size);
            rest /= size;
        }
        const auto view = source.reshaped(target);
        if (!view) continue;
        ++views;
        ASSERT_EQ(addresses(*view), addresses(source))
            << to_string(source.shape) << " to " << to_string(target);
    }
    EXPECT_GT(views, 500);
}

TEST(Layouts, ASymbolicViewNeedsProof) {
    const Dimension batch = Dimension::symbol("batch");
    const Layout image = Layout::dense({ElementType::f32, {batch, 8, 5, 7}}, channels_last(4));
    EXPECT_EQ(image.order(), (Integers{0, 2, 3, 1}));
    EXPECT_TRUE(image.reshaped({batch, 2, 4, 35}));
    EXPECT_FALSE(image.reshaped({batch, 280}));
}

TEST(Layouts, AnUndecidedBroadcastHasARunTimeStride) {
    const Dimension stride = row_major({Dimension::symbol("size")}).broadcast({5}).strides[0];
    EXPECT_EQ(stride.substitute({{"size", 1}}).value(), 0);
    EXPECT_EQ(stride.substitute({{"size", 5}}).value(), 1);
}

TEST(Layouts, BlockingPadsItsAxis) {
    EXPECT_EQ(Layout::dense({ElementType::f16, {45, 3}}, {0, 1}, Layout::Blocking{0, 16}).bytes().value(),
              48 * 3 * 2);
}

}  // namespace
}  // namespace clarion::testing
