#pragma once

#include <clarion/error.hpp>
#include <clarion/primitives.hpp>

namespace clarion {

/// A size is symbolic where it must be constant. An importer can try again with sample inputs.
struct SymbolicSize : Error {
    explicit SymbolicSize(const std::string& message) : Error(ErrorCode::invalid_argument, message) {}
};

/// A tensor that the host knows when a model is loaded: the stuff of a model's shape arithmetic.
struct ShapeValue {
    /// Integers and booleans are dimensions, and so may depend on symbols.
    using Item = std::variant<Dimension, float>;

    /// The shape is constant.
    TensorType type;
    /// In row-major order.
    std::vector<Item> items;

    static ShapeValue of(const Tensor& tensor);
    /// Empty if an item depends on a symbol. Throws if an integer does not fit the element type.
    std::optional<Tensor> to_tensor() const;
};

/// True if a tensor is no larger than lists of sizes, pads and scales are. Anything larger is data.
bool is_short(const TensorType& type);

/// The result of a primitive in normal form, whose type `infer_types` has given. Empty for whatever is
/// better left to the device: other primitives, most floating-point functions, and integers that overflow.
std::optional<ShapeValue> evaluate(const Primitive& primitive, const std::vector<ShapeValue>& inputs,
                                   const TensorType& result);

/// 1 where `left` is less than `right`, else 0.
Dimension is_less(const Dimension& left, const Dimension& right);

}  // namespace clarion
