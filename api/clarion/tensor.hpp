#pragma once

#include <clarion/dimension.hpp>

#include <cstddef>
#include <span>
#include <string_view>

namespace clarion {

/// A `boolean` is one byte that holds 0 or 1. Only devices with double precision compute with `f64`.
enum class ElementType { f32, f16, boolean, i8, u8, i16, u16, i32, u32, i64, u64, f64, bf16 };

CLARION_API std::string_view to_string(ElementType type);
CLARION_API std::size_t size_of(ElementType type);

struct TensorType {
    ElementType element = ElementType::f32;
    Shape shape;

    bool operator==(const TensorType&) const = default;
};

/// For example "f32[batch, 1000]".
CLARION_API std::string to_string(const TensorType& type);

/// An immutable row-major tensor in host memory. Copies share their bytes.
class CLARION_API Tensor {
public:
    /// An f32 tensor with no elements.
    Tensor();
    /// The shape must be constant, and `bytes` exactly as long as the type says.
    Tensor(TensorType type, std::vector<std::byte> bytes);
    /// The same with no copy, for a mapped file, say. The bytes must not change while `owner` lives.
    Tensor(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);
    Tensor(Shape shape, const std::vector<float>& values);
    static Tensor of_integers(Shape shape, const std::vector<std::int64_t>& values);
    static Tensor of_doubles(Shape shape, const std::vector<double>& values);

    const TensorType& type() const { return type_; }
    std::span<const std::byte> bytes() const { return bytes_; }
    /// The same for a tensor and its copies, and for no other tensor of this process.
    std::uint64_t identity() const { return identity_; }

    /// Rounds to a floating-point type. Throws if a value does not fit an integer type exactly.
    Tensor convert(ElementType element) const;
    std::vector<float> to_floats() const;
    std::vector<std::int64_t> to_integers() const;

private:
    TensorType type_;
    std::span<const std::byte> bytes_;
    std::shared_ptr<const void> owner_;
    std::uint64_t identity_;
};

}  // namespace clarion
