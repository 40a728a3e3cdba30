#include "core/shape_rules.hpp"

#include "core/custom_kernel.hpp"
#include "core/rules/arithmetic.hpp"
#include "core/rules/control.hpp"
#include "core/rules/decoding.hpp"
#include "core/rules/movement.hpp"

namespace clarion {

/// Beyond any device, and so far below 2^63 that sums of sizes cannot overflow.
constexpr std::int64_t most_tensor_bytes = std::int64_t{1} << 42;

std::string_view name_of(const Primitive& primitive) {
    return std::visit([]<typename Kind>(const Kind&) { return Kind::name; }, primitive);
}

std::vector<TensorType> infer_types(Primitive& primitive, const std::vector<TensorType>& inputs,
                                    Guards& guards) {
    Overloaded rules{ArithmeticRules(inputs, guards), MovementRules(inputs, guards),
                     ControlRules(inputs, guards), DecodingRules(inputs, guards),
                     [&](CustomKernel& kernel) { return check_custom_kernel(kernel, inputs); }};
    const auto types =
        std::visit([&](auto& kind) { return std::vector<TensorType>{rules(kind)}; }, primitive);
    for (const TensorType& type : types) {
        if (type.shape.size() > max_rank)
            fail(ErrorCode::unsupported, "the rank of {} is above the limit of {}", type.shape, max_rank);
        for (const Dimension& size : type.shape)
            if (!size.is_non_negative())
                guards.at_least(size, 0, fmt::format("{} has a negative size", type.shape));
        if (const Dimension bytes = byte_count(type);
            bytes.is_constant() && bytes.value() > most_tensor_bytes)
            fail(ErrorCode::unsupported, "{} is above the limit of {} bytes", type, most_tensor_bytes);
    }
    return types;
}

void substitute(Primitive& primitive, const Bindings& bindings) {
    const auto field = Overloaded{
        [&](std::string_view, Dimension& size) { size = size.substitute(bindings); },
        [&](std::string_view, Shape& sizes) { sizes = substitute(sizes, bindings); },
        [&](std::string_view, std::vector<TensorType>& types) {
            for (TensorType& type : types) type.shape = substitute(type.shape, bindings);
        },
        [](std::string_view, auto&) {},
    };
    std::visit([&]<typename Kind>(Kind& self) { Kind::fields(self, field); }, primitive);
}

}  // namespace clarion
