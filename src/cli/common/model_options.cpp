#include "cli/common/model_options.hpp"

#include <charconv>

namespace clarion::cli {

const std::map<std::string, Precision>& precisions() {
    static const std::map<std::string, Precision> values{
        {"model", Precision::model}, {"f32", Precision::f32}, {"f16", Precision::f16}};
    return values;
}

std::optional<Shape> parse_shape(std::string_view argument) {
    if (const std::size_t sign = argument.rfind('='); sign != std::string_view::npos)
        argument.remove_prefix(sign + 1);
    Shape shape;
    while (true) {
        std::int64_t size = 0;
        const auto [end, error] = std::from_chars(argument.data(), argument.data() + argument.size(), size);
        if (error != std::errc() || size < 0) return {};
        shape.emplace_back(size);
        argument.remove_prefix(end - argument.data());
        if (argument.empty()) return shape;
        if (!argument.starts_with('x')) return {};
        argument.remove_prefix(1);
    }
}

}  // namespace clarion::cli
