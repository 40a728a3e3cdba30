#include "bench/descriptors.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/text.hpp"

namespace clarion::bench {
namespace {

using Extent = WindowDescriptor::Extent;
using Fields = std::map<std::string, std::int64_t>;

constexpr std::string_view axis_letters = "dhw";
constexpr std::string_view extent_letters = "ioksdp";
/// Keeps products of two fields far from overflow.
constexpr std::int64_t largest_field = std::int64_t{1} << 30;

Fields read_fields(std::string_view text, bool is_pooling) {
    std::vector<std::string> known{"mb", "ic"};
    if (!is_pooling) known.insert(known.end(), {"oc", "g"});
    for (const char field : extent_letters)
        for (const char axis : axis_letters) known.push_back({field, axis});

    const auto take_until = [&](std::size_t end) {
        const std::string_view taken = text.substr(0, end);
        text.remove_prefix(taken.size());
        return std::string(taken);
    };
    Fields fields;
    while (take_until(text.find_first_not_of('_')), !text.empty()) {
        const std::string key = take_until(text.find_first_of("0123456789-_"));
        require(contains(known, key), "'{}' is none of the fields {}", key, join(known));
        const auto value = parse_number<std::int64_t>(take_until(text.find_first_not_of("0123456789")));
        const int lowest = key[0] == 'd' || key[0] == 'p' ? 0 : 1;
        require(value && *value >= lowest && *value <= largest_field, "{} takes a number from {} to {}", key,
                lowest, largest_field);
        require(fields.emplace(key, *value).second, "{} is given twice", key);
    }
    return fields;
}

std::optional<std::int64_t> find(const Fields& fields, const std::string& key) {
    const auto found = fields.find(key);
    return found == fields.end() ? std::nullopt : std::optional(found->second);
}

std::int64_t required(const Fields& fields, const std::string& key) {
    require(fields.contains(key), "{} is missing", key);
    return fields.at(key);
}

/// Either of the output's size and the padding follows from the other.
Extent read_extent(const Fields& fields, char axis) {
    Extent extent{.input = required(fields, {'i', axis}),
                  .kernel = required(fields, {'k', axis}),
                  .stride = find(fields, {'s', axis}).value_or(1),
                  .dilation = find(fields, {'d', axis}).value_or(0)};
    const auto output = find(fields, {'o', axis});
    const std::int64_t overhang = output ? (*output - 1) * extent.stride + extent.span() - extent.input : 0;
    extent.padding = find(fields, {'p', axis}).value_or(std::max<std::int64_t>(overhang / 2, 0));

    const auto windows = [&](std::int64_t padding_after) {
        const std::int64_t room = extent.padding + extent.input + padding_after - extent.span();
        require(room >= 0, "the window of k{} is larger than the padded image", axis);
        return room / extent.stride + 1;
    };
    extent.output = output ? *output : windows(extent.padding);
    const std::int64_t fitting = windows(extent.padding_after());
    require(extent.output == fitting, "o{} is {}, but {} windows fit the image", axis, extent.output,
            fitting);
    return extent;
}

/// Depth alone means a cube, height alone a square, and width alone one axis.
std::vector<Extent> read_extents(const Fields& fields) {
    std::string given;
    for (const char axis : axis_letters) {
        const auto has_field = [&](char field) { return fields.contains({field, axis}); };
        if (std::ranges::any_of(extent_letters, has_field)) given += axis;
    }
    if (given == "d") given = "ddd";
    if (given == "h" || given.empty()) given = "hh";
    if (given == "dh" || given == "dw") given = "dhw";
    return map(given, [&](char axis) { return read_extent(fields, axis); });
}

}  // namespace

std::pair<std::string_view, std::string> split_name(std::string_view descriptor) {
    const std::size_t mark = descriptor.find('n');
    if (mark == std::string_view::npos) return {descriptor, ""};
    std::string_view name = descriptor.substr(mark + 1);
    if (name.size() >= 2 && name.starts_with('"') && name.ends_with('"'))
        name = name.substr(1, name.size() - 2);
    std::string_view rest = descriptor.substr(0, mark);
    if (rest.ends_with('_')) rest.remove_suffix(1);
    return {rest, std::string(name)};
}

std::int64_t Extent::padding_after() const {
    return std::max<std::int64_t>((output - 1) * stride + span() - input - padding, 0);
}

WindowDescriptor WindowDescriptor::parse(std::string_view text, bool is_pooling) {
    const Fields fields = read_fields(text, is_pooling);
    WindowDescriptor descriptor{.is_pooling = is_pooling,
                                .groups = find(fields, "g").value_or(1),
                                .batch = find(fields, "mb").value_or(2),
                                .input_channels = required(fields, "ic"),
                                .output_channels = required(fields, is_pooling ? "ic" : "oc"),
                                .extents = read_extents(fields)};
    require(descriptor.input_channels % descriptor.groups == 0 &&
                descriptor.output_channels % descriptor.groups == 0,
            "ic and oc must be multiples of g");
    return descriptor;
}

std::string WindowDescriptor::text() const {
    std::string text = groups > 1 ? fmt::format("g{}", groups) : "";
    text += fmt::format("mb{}ic{}", batch, input_channels);
    if (!is_pooling) text += fmt::format("oc{}", output_channels);
    for (std::size_t index = 0; index < extents.size(); ++index) {
        const auto [input, output, kernel, stride, dilation, padding] = extents[index];
        text += fmt::format("_i{0}{1}o{0}{2}k{0}{3}s{0}{4}d{0}{5}p{0}{6}",
                            axis_letters[3 - extents.size() + index], input, output, kernel, stride, dilation,
                            padding);
    }
    return text;
}

Integers WindowDescriptor::fields() const {
    std::vector<Extent> all(3 - extents.size());
    all.insert(all.end(), extents.begin(), extents.end());
    Integers values;
    const auto append = [&](std::int64_t Extent::* field) {
        for (const Extent& extent : all) values.push_back(extent.*field);
    };
    if (!is_pooling) values.push_back(groups);
    values.insert(values.end(), {batch, input_channels});
    append(&Extent::input);
    if (!is_pooling) values.push_back(output_channels);
    for (const auto field :
         {&Extent::output, &Extent::kernel, &Extent::stride, &Extent::padding, &Extent::dilation})
        append(field);
    return values;
}

Integers WindowDescriptor::sizes(std::int64_t Extent::* field) const {
    return map(extents, [&](const Extent& extent) { return extent.*field; });
}

Window WindowDescriptor::window() const {
    return {.strides = sizes(&Extent::stride),
            .dilations = map(extents, [](const Extent& extent) { return extent.dilation + 1; }),
            .pads_begin = map(extents, [](const Extent& extent) { return Dimension(extent.padding); }),
            .pads_end = map(extents, [](const Extent& extent) { return Dimension(extent.padding_after()); })};
}

Integers parse_sizes(std::string_view text) {
    return map(split(text, 'x'), [&](const std::string& word) {
        const auto size = parse_number<std::int64_t>(word);
        require(size && *size > 0, "'{}' is not like 8x64x32", text);
        return *size;
    });
}

}  // namespace clarion::bench
