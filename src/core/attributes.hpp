#pragma once

// Any struct that lists its `fields`, as named plain values: how the C API takes it and a file stores it.

#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/formula.hpp"
#include "core/utility.hpp"

#include <clarion/topology.hpp>

namespace clarion {

/// An enumerator is its name, a flag is 0 or 1, and a symbolic size or a type is its formula.
using Item = std::variant<std::int64_t, double, std::string, Tensor>;
/// A field that is no list has one item. A map alternates keys and values.
using Attribute = std::vector<Item>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

std::vector<std::string_view> primitive_names();
Attributes attributes_of(const Primitive& primitive);
/// A field that is left out keeps its default. An unknown name is an error that lists the known ones.
Primitive make_primitive(std::string_view name, const Attributes& attributes);

namespace items {

std::int64_t integer(const Item& item);
double number(const Item& item);
const std::string& text(const Item& item);
const Tensor& tensor(const Item& item);
std::size_t choice(const Item& item, std::span<const std::string_view> names);

template <typename T, typename... Options>
concept OneOf = (std::is_same_v<T, Options> || ...);

template <typename T>
Item write(const T& value) {
    if constexpr (OneOf<T, ElementType>)
        return std::string(to_string(value));
    else if constexpr (std::is_enum_v<T>)
        return std::string(enum_name(value));
    else if constexpr (std::is_integral_v<T>)
        return static_cast<std::int64_t>(value);
    else if constexpr (std::is_floating_point_v<T>)
        return static_cast<double>(value);
    else if constexpr (OneOf<T, Dimension>)
        return value.is_constant() ? Item(value.value()) : Item(formula_of(value));
    else if constexpr (OneOf<T, Shape, TensorType>)
        return formula_of(value);
    else if constexpr (OneOf<T, std::filesystem::path>)
        return value.string();
    else
        return value;
}

template <typename T>
T read(const Item& item) {
    if constexpr (OneOf<T, ElementType>)
        return parse_element_type(text(item));
    else if constexpr (std::is_enum_v<T>)
        return static_cast<T>(choice(item, enum_names<T>));
    else if constexpr (std::is_integral_v<T>)
        return static_cast<T>(integer(item));
    else if constexpr (std::is_floating_point_v<T>)
        return static_cast<T>(number(item));
    else if constexpr (OneOf<T, Dimension>)
        return std::holds_alternative<std::string>(item) ? parse_dimension(text(item)) : integer(item);
    else if constexpr (OneOf<T, Shape>)
        return parse_sizes(text(item));
    else if constexpr (OneOf<T, TensorType>)
        return parse_tensor_type(text(item));
    else if constexpr (OneOf<T, Tensor>)
        return tensor(item);
    else
        return text(item);
}

template <typename T>
concept Mapping = requires { typename T::mapped_type; };
template <typename T>
concept List = std::ranges::range<T> && !OneOf<T, std::string, std::filesystem::path>;

template <typename Field>
Attribute write_field(const Field& field) {
    Attribute attribute;
    if constexpr (Mapping<Field>) {
        for (const auto& [key, value] : field) attribute.insert(attribute.end(), {write(key), write(value)});
    } else if constexpr (List<Field>) {
        for (const auto& value : field) attribute.push_back(write(value));
    } else {
        attribute.push_back(write(field));
    }
    return attribute;
}

template <typename Field>
Field read_field(const Attribute& attribute) {
    Field field{};
    if constexpr (Mapping<Field>) {
        require(attribute.size() % 2 == 0, "it takes pairs of a name and a value");
        for (std::size_t index = 0; index < attribute.size(); index += 2)
            field[text(attribute[index])] = read<typename Field::mapped_type>(attribute[index + 1]);
    } else if constexpr (List<Field>) {
        for (const Item& item : attribute) field.insert(field.end(), read<typename Field::value_type>(item));
    } else {
        require(attribute.size() == 1, "it takes one value, not {}", attribute.size());
        field = read<Field>(attribute[0]);
    }
    return field;
}

[[noreturn]] void blame_attribute(std::string_view name, const Error& error);
void refuse_unknown(const Attributes& attributes, const std::vector<std::string_view>& known);

}  // namespace items

template <typename Struct>
Attributes write_fields(const Struct& value) {
    Attributes attributes;
    Struct::fields(value, [&](std::string_view name, const auto& field) {
        attributes.emplace(name, items::write_field(field));
    });
    return attributes;
}

template <typename Struct>
Struct read_fields(const Attributes& attributes) {
    Struct value;
    std::vector<std::string_view> known;
    Struct::fields(value, [&]<typename Field>(std::string_view name, Field& field) {
        known.push_back(name);
        const auto given = attributes.find(name);
        try {
            if (given != attributes.end()) field = items::read_field<Field>(given->second);
        } catch (const Error& error) {
            items::blame_attribute(name, error);
        }
    });
    items::refuse_unknown(attributes, known);
    return value;
}

}  // namespace clarion
