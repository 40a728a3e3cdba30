#include "onnx/model.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

#include <array>

namespace clarion::onnx {

std::string label_of(const Node& node) {
    return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string place_of(const Node& node) {
    return fmt::format("node '{}' ({})", label_of(node), node.operator_name);
}

Dimension named_size(const std::string& name, const std::string& tensor, std::size_t axis) {
    constexpr auto placeholders =
        std::to_array<std::string_view>({"", "?", "*", "-1", "None", "none", "null", "unk", "unknown",
                                         "Unknown", "dyn", "dynamic", "Dynamic"});
    return Dimension::symbol(contains(placeholders, name) ? fmt::format("{}[{}]", tensor, axis) : name);
}

ElementType element_type(std::int64_t data_type) {
    using enum ElementType;
    // In the order of their numbers, from 1. Those that Clarion lacks have their name instead.
    constexpr auto types = std::to_array<std::variant<ElementType, std::string_view>>(
        {f32,      u8,       i8,      u16,    i16,         i32,          i64,     "string", boolean,
         f16,      f64,      u32,     u64,    "complex64", "complex128", bf16,    "float8", "float8",
         "float8", "float8", "uint4", "int4", "float4",    "float8",     "uint2", "int2"});
    require(data_type > 0, "{} is no element type", data_type);
    if (data_type > types.size())
        fail(ErrorCode::unsupported, "the element type {} is not supported", data_type);
    const auto& type = types.at(data_type - 1);
    if (const auto* const name = std::get_if<std::string_view>(&type))
        fail(ErrorCode::unsupported, "the element type {} is not supported", *name);
    return std::get<ElementType>(type);
}

}  // namespace clarion::onnx
