#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace clarion {
namespace {

std::atomic<std::uint64_t> tensors_made;

__extension__ using Half = _Float16;

/// The upper half of a float.
struct BrainFloat {
    BrainFloat() = default;
    explicit BrainFloat(float value) {
        const auto wide = std::bit_cast<std::uint32_t>(value);
        bits = std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // Ties go to even.
    }
    operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

    std::uint16_t bits;
};

/// Calls `action` with a value of the host type that stores `type`.
template <typename Action>
auto with_host_type(ElementType type, Action action) {
    switch (type) {
        case ElementType::f32: return action(float{});
        case ElementType::f16: return action(Half{});
        case ElementType::i8: return action(std::int8_t{});
        case ElementType::boolean:
        case ElementType::u8: return action(std::uint8_t{});
        case ElementType::i16: return action(std::int16_t{});
        case ElementType::u16: return action(std::uint16_t{});
        case ElementType::i32: return action(std::int32_t{});
        case ElementType::u32: return action(std::uint32_t{});
        case ElementType::i64: return action(std::int64_t{});
        case ElementType::u64: return action(std::uint64_t{});
        case ElementType::f64: return action(double{});
        case ElementType::bf16: return action(BrainFloat{});
    }
    fail(ErrorCode::invalid_argument, "{} is no element type", static_cast<int>(type));
}

template <typename T>
std::vector<T> values_of(const Tensor& tensor) {
    std::vector<T> values(tensor.bytes().size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), tensor.bytes().data(), tensor.bytes().size());
    return values;
}

template <typename T>
std::vector<std::byte> bytes_of(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return {bytes.begin(), bytes.end()};
}

template <typename To, typename From>
To convert_value(From value, ElementType target) {
    if constexpr (std::is_integral_v<To>) {
        const auto wide = static_cast<long double>(value);
        const To highest = target == ElementType::boolean ? 1 : std::numeric_limits<To>::max();
        if (!(wide >= std::numeric_limits<To>::min() && wide <= highest) || static_cast<To>(value) != wide)
            fail(ErrorCode::invalid_argument, "the value {} does not fit {}", static_cast<double>(wide),
                 target);
    }
    return static_cast<To>(value);
}

}  // namespace

std::string_view to_string(ElementType type) {
    constexpr std::array names{"f32", "f16", "bool", "i8",  "u8",  "i16", "u16",
                               "i32", "u32", "i64",  "u64", "f64", "bf16"};
    return names.at(static_cast<std::size_t>(type));
}

std::size_t size_of(ElementType type) {
    return with_host_type(type, [](auto value) { return sizeof value; });
}

std::string to_string(const TensorType& type) { return fmt::format("{}{}", type.element, type.shape); }

Tensor::Tensor() : Tensor({ElementType::f32, {0}}, std::vector<std::byte>{}) {}

Tensor::Tensor(TensorType type, std::vector<std::byte> bytes) : Tensor(std::move(type), bytes, nullptr) {
    owner_ = std::make_shared<std::vector<std::byte>>(std::move(bytes));  // Its elements stay where they are.
}

Tensor::Tensor(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : type_(std::move(type)), bytes_(bytes), owner_(std::move(owner)), identity_(++tensors_made) {
    for (const Dimension& size : type_.shape) require(size.value() >= 0, "{} has a negative size", type_);
    const std::int64_t expected = byte_count(type_).value();
    require(expected == bytes_.size(), "{} takes {} bytes, not {}", type_, expected, bytes_.size());
}

Tensor::Tensor(Shape shape, const std::vector<float>& values)
    : Tensor({ElementType::f32, std::move(shape)}, bytes_of(values)) {}

Tensor Tensor::of_integers(Shape shape, const std::vector<std::int64_t>& values) {
    return {TensorType{ElementType::i64, std::move(shape)}, bytes_of(values)};
}

Tensor Tensor::of_doubles(Shape shape, const std::vector<double>& values) {
    return {TensorType{ElementType::f64, std::move(shape)}, bytes_of(values)};
}

Tensor Tensor::convert(ElementType element) const {
    if (element == type_.element) return *this;
    const std::size_t count = bytes_.size() / size_of(type_.element);
    std::vector<std::byte> converted(count * size_of(element));
    with_host_type(type_.element, [&]<typename From>(From from) {
        with_host_type(element, [&]<typename To>(To to) {
            for (std::size_t index = 0; index < count; ++index) {
                std::memcpy(&from, &bytes_[index * sizeof from], sizeof from);
                to = convert_value<To>(from, element);
                std::memcpy(&converted[index * sizeof to], &to, sizeof to);
            }
        });
    });
    return {TensorType{element, type_.shape}, std::move(converted)};
}

std::vector<float> Tensor::to_floats() const { return values_of<float>(convert(ElementType::f32)); }

std::vector<std::int64_t> Tensor::to_integers() const {
    return values_of<std::int64_t>(convert(ElementType::i64));
}

}  // namespace clarion
