#include "kernel_selector/problem_key.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

template <typename Field>
std::string describe(const Field& field) {
    if constexpr (std::is_enum_v<Field>) {
        return std::to_string(static_cast<int>(field));
    } else if constexpr (std::is_same_v<Field, Tensor>) {
        const std::string_view bytes(reinterpret_cast<const char*>(field.bytes().data()),
                                     field.bytes().size());
        return to_string(field.type()) + describe(bytes);
    } else if constexpr (std::is_convertible_v<Field, std::string_view>) {
        return fmt::format("{:x}", std::hash<std::string_view>{}(field));
    } else if constexpr (requires { field.begin(); }) {
        return "[" + join(map(field, [](const auto& item) { return describe(item); }), ",") + "]";
    } else if constexpr (std::is_arithmetic_v<Field> || std::is_same_v<Field, Dimension> ||
                         std::is_same_v<Field, TensorType>) {
        return fmt::format("{}", field);
    } else {
        std::string text;
        Field::fields(field, [&](std::string_view, const auto& member) { text += describe(member) + ";"; });
        return "{" + text + "}";
    }
}

std::string describe_layout(const Layout& layout) {
    std::string text = fmt::format("{}{}{}+{}", layout.element, describe(layout.shape),
                                   describe(layout.strides), layout.offset);
    if (layout.blocking) text += fmt::format("/{}:{}", layout.blocking->axis, layout.blocking->size);
    if (layout.blocking && layout.blocking->interleave > 1)
        text += fmt::format(":{}", layout.blocking->interleave);
    return text;
}

std::string_view describe_arithmetic(const Problem& problem) {
    const Operation& operation = problem.operation;
    if (operation.products == Products::tf32) return "tf32";
    const bool splits =
        operation.products == Products::split && problem.device.has(MatrixInstruction::mma_sync);
    return splits ? "split" : to_string(operation.precision);
}

std::string describe_term(const Term& term) {
    return fmt::format("{}.{}.{}{}{}", describe(term.kind), term.element, describe(term.function),
                       describe(term.arguments),
                       term.kind == Term::Kind::literal ? describe(term.literal) : describe(term.input));
}

/// Empty for all that a tuning file of the first release can hold, whose keys must stay as they are.
std::string describe_variant(const Operation& operation) {
    if (operation.cache_work != CacheWork::both) return " work=" + describe(operation.cache_work);
    if (operation.has_phases) return " phases";
    if (operation.maps_mask) return " map";
    if (operation.squares) return " squares";
    if (operation.moment_pieces > 0) return " moments=" + describe(operation.moment_pieces);
    std::string pairs = operation.sums_per_result > 1 ? " pairs" : "";
    if (!operation.prologue) return pairs;
    const auto& [epsilon, centers, has_factors, packing] = *operation.prologue;
    return fmt::format("{} prologue={}{},{},{}", pairs, centers ? "centers " : "",
                       epsilon ? describe(*epsilon) : "", has_factors, packing ? describe(*packing) : "");
}

}  // namespace

std::string primitive_key(const Primitive& primitive) {
    return std::visit([](const auto& kind) { return std::string(kind.name) + describe(kind); }, primitive);
}

std::string problem_key(const Problem& problem) {
    if (!problem.layers.empty())
        return fmt::format("{} outputs={} chain={}", join(map(problem.layers, problem_key), " | "),
                           1 + problem.further_outputs.size(), problem.in_megakernel);
    const Operation& operation = problem.operation;
    return fmt::format(
        "{} {} x{} {} -> {} {} then {} packs={} specialize={} chain={}{}",
        primitive_key(operation.primitive) + describe_variant(operation), describe_arithmetic(problem),
        describe(operation.upsampling), join(map(problem.inputs, describe_layout), " "),
        describe_layout(problem.output), join(map(problem.further_outputs, describe_layout), " "),
        join(map(operation.epilogue, describe_term), " "), describe(problem.packable), problem.specialize,
        problem.in_megakernel, problem.is_provisional ? " provisional" : "");
}

}  // namespace clarion
