// A .npy file is a magic string, a version, the length of a header, the header (a Python dictionary with
// the keys 'descr', 'fortran_order' and 'shape') and the elements.

#include "formats/npy.hpp"

#include "core/files.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"
#include "formats/conversion.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <ranges>

namespace clarion {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

struct TypeCode {
    ElementType element;
    std::string_view code;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {ElementType::f64, "f8"},
    {ElementType::f32, "f4"},
    {ElementType::f16, "f2"},
    {ElementType::boolean, "b1"},
    {ElementType::i8, "i1"},
    {ElementType::u8, "u1"},
    {ElementType::i16, "i2"},
    {ElementType::u16, "u2"},
    {ElementType::i32, "i4"},
    {ElementType::u32, "u4"},
    {ElementType::i64, "i8"},
    {ElementType::u64, "u8"},
});

struct Header {
    ElementType element = ElementType::f32;
    bool big_endian = false;
    bool fortran_order = false;
    Shape shape;
};

std::string_view after_any(std::string_view text, std::string_view characters) {
    return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// Removes `count` bytes from the front of `rest` and returns them.
std::string_view take(std::string_view& rest, std::size_t count) {
    require(count <= rest.size(), "the file ends inside its header");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
}

/// The dictionary's text from the value of `key` on.
std::string_view entry(std::string_view dictionary, std::string_view key) {
    const std::size_t position = dictionary.find(key);
    require(position != std::string_view::npos, "the header has no '{}'", key);
    return after_any(dictionary.substr(position + key.size()), "'\": ");
}

Shape parse_shape(std::string_view text) {
    require(text.starts_with('('), "the header's shape is not a tuple");
    Shape shape;
    // Python 2 wrote an L after each size.
    for (text = after_any(text, "( "); !text.starts_with(')'); text = after_any(text, "L, ")) {
        std::int64_t size = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
        require(error == std::errc() && size >= 0, "the header's shape is not a tuple of sizes");
        require(shape.size() < max_rank, "the rank is above the limit of {}", max_rank);
        shape.emplace_back(size);
        text.remove_prefix(end - text.data());
    }
    return shape;
}

Header parse_header(std::string_view dictionary) {
    std::string_view description = entry(dictionary, "descr");
    require(!description.starts_with('['), "it holds records, not plain numbers");
    description = description.substr(0, description.find_first_of("'\""));
    const std::string_view code = after_any(description, "<>|=");
    const auto* const known = std::ranges::find(type_codes, code, &TypeCode::code);
    require(known != type_codes.end(),
            "its type '{}' is not a boolean, an integer or a float of at most 64 bits", description);
    const std::string_view order = entry(dictionary, "fortran_order");
    require(order.starts_with("True") || order.starts_with("False"),
            "the header's order is not True or False");
    return {.element = known->element,
            .big_endian = description.starts_with('>'),
            .fortran_order = order.starts_with("True"),
            .shape = parse_shape(entry(dictionary, "shape"))};
}

Header take_header(std::string_view& rest) {
    require(rest.starts_with(magic), "it is not a .npy file");
    rest.remove_prefix(magic.size());
    const int version = static_cast<unsigned char>(take(rest, 2)[0]);
    require(version >= 1 && version <= 3, "version {} of the .npy format is unknown", version);
    const std::string_view length_bytes = take(rest, version == 1 ? 2 : 4);
    std::uint32_t length = 0;
    std::memcpy(&length, length_bytes.data(), length_bytes.size());
    return parse_header(take(rest, length));
}

/// Where the element of that row-major index lies in Fortran order.
std::size_t column_major_index(std::size_t index, const Shape& shape) {
    std::size_t result = 0;
    for (const Dimension& size : std::views::reverse(shape)) {
        result = result * size.value() + index % size.value();
        index /= size.value();
    }
    return result;
}

/// The elements in row-major order and the host's byte order.
std::vector<std::byte> arrange(const Header& header, std::span<const std::byte> stored) {
    const auto width = static_cast<std::int64_t>(size_of(header.element));
    const std::int64_t count = element_count(header.shape).value();
    const std::int64_t expected = (Dimension(count) * width).value();
    require(stored.size() == expected, "the shape {} takes {} bytes, but there are {}", header.shape,
            expected, stored.size());
    std::vector<std::byte> bytes(stored.begin(), stored.end());
    if (header.fortran_order)
        for (std::int64_t index = 0; index < count; ++index)
            std::memcpy(&bytes[index * width], &stored[column_major_index(index, header.shape) * width],
                        width);
    if (header.big_endian)
        for (auto element = bytes.begin(); element != bytes.end(); element += width)
            std::reverse(element, element + width);
    return bytes;
}

Tensor parse(std::span<const std::byte> file, std::optional<ElementType> wanted) {
    std::string_view rest(reinterpret_cast<const char*>(file.data()), file.size());
    const Header header = take_header(rest);
    const Tensor stored({header.element, header.shape}, arrange(header, std::as_bytes(std::span(rest))));
    return convert_input(stored, wanted.value_or(header.element));
}

/// All that precedes the elements, in version 1, padded so that they are aligned as NumPy aligns them.
std::string preamble(const TensorType& type) {
    constexpr std::int64_t alignment = 64;
    constexpr std::int64_t header_start = magic.size() + 4;
    std::string header =
        fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                    std::ranges::find(type_codes, type.element, &TypeCode::element)->code,
                    join(map(type.shape, [](const Dimension& size) { return size.to_string() + ","; }), " "));
    header.resize(round_up(header_start + std::ssize(header) + 1, alignment) - header_start, ' ');
    header.back() = '\n';
    return std::string(magic) + '\1' + '\0' + char(header.size() % 256) + char(header.size() / 256) + header;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path, std::optional<ElementType> wanted) {
    const std::vector<std::byte> file = read_file(path);
    return in_file(path, [&] { return parse(file, wanted); });
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
    const Tensor stored =
        tensor.type().element == ElementType::bf16 ? tensor.convert(ElementType::f32) : tensor;
    const std::string text = preamble(stored.type());
    write_file(path, {std::as_bytes(std::span(text)), stored.bytes()});
}

}  // namespace clarion
