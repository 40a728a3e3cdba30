// Convolution and pooling.

#include "core/shape.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

enum class Padding { listed, none, same_upper, same_lower };

Padding padding_of(Call& call) {
    return call.choose<Padding>("auto_pad", {{"NOTSET", Padding::listed},
                                             {"", Padding::listed},
                                             {"VALID", Padding::none},
                                             {"SAME_UPPER", Padding::same_upper},
                                             {"SAME_LOWER", Padding::same_lower}});
}

Integers list_of(Call& call, const std::string& attribute, std::size_t length, std::int64_t usual) {
    Integers list = call.find<Integers>(attribute).value_or(Integers(length, usual));
    require(list.size() == length, "'{}' has {} entries, not {}", attribute, list.size(), length);
    return list;
}

Window window_of(Call& call, const Shape& kernel) {
    const Shape& image = call.input(0).shape();
    const std::size_t rank = kernel.size();
    require(image.size() == rank + 2, "the kernel {} does not suit the image {}", kernel, image);
    Window window{.strides = list_of(call, "strides", rank, 1),
                  .dilations = list_of(call, "dilations", rank, 1)};
    const Integers pads = list_of(call, "pads", 2 * rank, 0);
    const Padding padding = padding_of(call);
    require(padding == Padding::listed || pads == Integers(2 * rank, 0), "it has both pads and auto_pad");

    for (std::size_t axis = 0; axis < rank; ++axis) {
        Dimension before = pads[axis];
        Dimension after = pads[rank + axis];
        if (padding == Padding::same_upper || padding == Padding::same_lower) {
            const Dimension& size = image[axis + 2];
            const Dimension last_start = (ceil_divide(size, window.strides[axis]) - 1) * window.strides[axis];
            const Dimension total =
                max(last_start + (kernel[axis] - 1) * window.dilations[axis] + 1 - size, 0);
            before = padding == Padding::same_upper ? floor_divide(total, 2) : ceil_divide(total, 2);
            after = total - before;
        }
        window.pads_begin.push_back(before);
        window.pads_end.push_back(after);
    }
    return window;
}

Results lower_convolution(Call& call) {
    const Operand weights = call.input(1);
    const Shape kernel = pick(weights.shape(), axis_range(2, weights.rank()));
    if (const auto stated = call.find<Integers>("kernel_shape"))
        require(Shape(stated->begin(), stated->end()) == kernel, "kernel_shape does not match the weights {}",
                weights.shape());
    std::vector<Operand> others{weights};
    if (const auto bias = call.optional_input(2)) others.push_back(*bias);
    return call.input(0).then(Convolution{window_of(call, kernel), call.integer("group", 1)}, others);
}

Operand pool(Call& call, const Operand& image, PoolingMode mode) {
    const auto kernel = call.get<Integers>("kernel_shape");
    return image.then(
        Pooling{mode, kernel, window_of(call, {kernel.begin(), kernel.end()}), call.flag("ceil_mode")});
}

Results lower_max_pool(Call& call) {
    call.disregard({"storage_order"});  // It describes the indices, which are refused.
    const Operand image = call.input(0);
    const bool is_byte = size_of(image.element()) == 1;  // Even f16 holds those exactly.
    return pool(call, is_byte ? image.cast(ElementType::f32) : image, PoolingMode::max).cast(image.element());
}

Results lower_average_pool(Call& call) {
    const bool counts_padding = call.flag("count_include_pad");
    return pool(call, call.input(0),
                counts_padding ? PoolingMode::average_with_padding : PoolingMode::average);
}

}  // namespace

OperatorTable window_operators() {
    return {
        {"AveragePool", lower_average_pool},
        {"Conv", lower_convolution},
        {"MaxPool", lower_max_pool},
    };
}

}  // namespace clarion::onnx
