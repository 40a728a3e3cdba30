// Saved programs and callers of the C API depend on the names of fields and enumerators, and on the defaults.
// So each line of stored_names.txt must stay true. Before a release, add the lines that this test prints.

#include "core/attributes.hpp"

#include <clarion/clarion.hpp>

#include <gtest/gtest.h>

#include <fstream>

namespace clarion {
namespace {

using Lines = std::set<std::string>;

std::string spell(const Item& item) {
    return std::visit(Overloaded{[](const Tensor& tensor) { return to_string(tensor.type()); },
                                 [](const auto& value) { return fmt::format("{}", value); }},
                      item);
}

template <typename Field>
void add_enumerators(const std::string& name, Lines& lines) {
    if constexpr (items::List<Field>)
        add_enumerators<typename Field::value_type>(name, lines);
    else if constexpr (std::is_enum_v<Field> && !std::is_same_v<Field, ElementType>)
        for (const std::string_view value : enum_names<Field>)
            lines.insert(fmt::format("{} takes {}", name, value));
}

template <typename Struct>
void add_fields(std::string_view owner, Lines& lines) {
    lines.emplace(owner);
    const Struct defaults;
    Struct::fields(defaults, [&]<typename Field>(std::string_view field, const Field& value) {
        const std::string name = fmt::format("{}.{}", owner, field);
        lines.insert(fmt::format("{} = [{}]", name, join(map(items::write_field(value), spell))));
        add_enumerators<Field>(name, lines);
    });
}

TEST(StoredNames, OnlyGrow) {
    Lines present;
    [&]<typename... Kinds>(std::type_identity<std::variant<Kinds...>>) {
        (add_fields<Kinds>(Kinds::name, present), ...);
    }(std::type_identity<Primitive>());
    add_fields<ColorConversion>("ColorConversion", present);
    add_fields<CompileOptions>("CompileOptions", present);
    add_fields<EngineOptions>("EngineOptions", present);
    add_fields<OnnxOptions>("OnnxOptions", present);

    std::ifstream file(STORED_NAMES);
    ASSERT_TRUE(file.is_open());
    for (std::string line; std::getline(file, line);) EXPECT_EQ(present.erase(line), 1) << "gone: " << line;
    for (const std::string& line : present) fmt::print("new: {}\n", line);
}

}  // namespace
}  // namespace clarion
