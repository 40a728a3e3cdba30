#pragma once

// Tools for the passes that recognise a few nodes and put others in their place.

#include "compiler/graph.hpp"

namespace clarion {

/// Adds nodes just before one node, under names made from its name.
class Rewriter {
public:
    Rewriter(Graph& graph, Node& node) : graph_(graph), node_(node) {}

    Result& add(Primitive primitive, std::vector<Result*> inputs);
    Result& apply(Function function, std::vector<Result*> inputs);
    /// Adds nothing where the shape is right already.
    Result& reshape(Result& input, const Shape& shape);
    /// Likewise where the type is.
    Result& cast(Result& input, ElementType element);
    /// Likewise where the axis has that size. It is filled up with zeros.
    Result& extend(Result& input, std::int64_t axis, const Dimension& size);
    /// Swaps the last two axes, or goes back to before such a swap.
    Result& transpose(Result& input);
    Result& scalar(double value, ElementType element = ElementType::f32);
    /// Puts `replacement` in the place of the node, with its name.
    void finish(Result& replacement);

private:
    Graph& graph_;
    Node& node_;
};

/// The producer of `result` if it is of that kind and nothing but one node reads the result.
template <typename Kind>
Node* sole_producer(const Result& result) {
    return result.sole_user() && result.producer->is<Kind>() ? result.producer : nullptr;
}

bool applies(const Node& node, Function function);

/// The result that a kernel writes, behind any views.
const Result* origin_of(const Result* result);

/// True if the result comes from a kernel that could take an epilogue.
bool is_fusable(const Result& result);

/// True for a conversion between floats.
bool casts_floats(const Node& node);
/// Sees through a conversion of halves to f32.
Result& before_widening(Result& result);

/// The one element of a constant, seen through any views.
std::optional<Tensor> scalar_of(const Result& result);
std::optional<float> float_of(const Result& result);

/// What the node multiplies that input by, if it is a product with a constant scalar or a division by one.
std::optional<float> factor_on(const Node& node, std::size_t input);

/// A tensor times a number.
struct Scaled {
    Result* data;
    float factor = 1;
};

/// Sees through multiplications and divisions by constant scalars.
Scaled without_factors(Result& result);

/// The x of x * x or x ^ 2.
Result* squared_by(const Node& node);

/// A commutative function of a varying operand and a constant one.
struct WithConstant {
    Result* data;
    Result* constant;
};
/// Matches only where the constant does not enlarge the data.
std::optional<WithConstant> match_with_constant(const Node& node, Function function);

/// A convolution with constant weights, and the constant that is added to it, if any.
struct BiasedConvolution {
    Node* convolution = nullptr;
    Result* bias = nullptr;
};
/// Matches only where one node alone reads the result.
std::optional<BiasedConvolution> match_biased_convolution(const Result& result);

/// The shape with ones in front, up to `rank`.
Shape at_rank(Shape shape, std::size_t rank);
/// True if an operand of a pointwise function over `rank` axes varies along `axis` at most.
bool varies_only_along(const Result& operand, std::int64_t axis, std::size_t rank);

}  // namespace clarion
