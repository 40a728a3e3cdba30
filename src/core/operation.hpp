#pragma once

#include <clarion/primitives.hpp>

namespace clarion {

/// One step of an expression.
struct Term {
    enum class Kind {
        produced,  ///< The element that the node's primitive computed; of a pair, number `input`.
        operand,   ///< The matching element of the node's input number `input`, broadcast.
        literal,
        apply,    ///< `function` of `arguments`.
        convert,  ///< The one argument, cast to `element`.
    };

    Kind kind = Kind::produced;
    ElementType element = ElementType::f32;
    Function function = Function::identity;
    /// Numbers of earlier terms.
    std::vector<std::size_t> arguments;
    std::size_t input = 0;
    Tensor literal;
};

/// Pointwise arithmetic whose result is its last term. Floating-point terms are computed in f32.
using Expression = std::vector<Term>;

/// Whether kernels can compute it on vectors.
bool is_vectorizable(const Expression& expression);

/// How a contraction may multiply f32 operands.
enum class Products { exact, split, tf32 };

/// What a matmul does to its operands while it reads them. The inputs that this takes follow those two: the
/// factors, the scales and the zeros.
struct Prologue {
    /// Normalises the left operand's rows, as `RmsNormalize` does.
    std::optional<float> epsilon;
    /// Or as `Normalize` does. That needs centred weights, and comes with nothing below.
    bool centers = false;
    /// Then multiplies it by an input that broadcasts to it.
    bool has_factors = false;
    /// The right operand is levels [columns, bytes].
    std::optional<Dequantize> packing;
};

/// A paged attention whose tokens see each other takes two nodes. The first gives the keys that it appends.
enum class CacheWork { both, append, attend };

/// What one node of a program computes: a primitive over its first `arity` inputs, then an expression
/// whose operands are the remaining inputs. A pointwise node is its expression alone, with arity 0.
struct Operation {
    Primitive primitive;
    std::size_t arity = 0;
    Expression epilogue;
    /// A convolution's inputs are its sources, then its weights. The image is the concatenation of the
    /// sources' channels, each source repeated along every spatial axis by its factor here.
    Integers upsampling = {1};
    /// The convolution makes a square of 2 x 2 pixels for each of its image's. The weights are four sets of
    /// filters, and set 2 * y + x gives the pixel at (y, x) of each square, from a window that is shifted so
    /// far.
    bool has_phases = false;
    /// The type in which a contraction reads its operands.
    ElementType precision = ElementType::f32;
    Products products = Products::exact;
    std::optional<Prologue> prologue;
    /// Each column of a matmul's weights has a mean of 0, so the mean of a row of its data does not matter.
    bool has_centered_weights = false;
    /// If 2, a matmul's weights have a pair of neighbouring columns for each result, and the epilogue gets
    /// both.
    std::int64_t sums_per_result = 1;
    CacheWork cache_work = CacheWork::both;
    /// A reduction takes the squares of its first input, less a second one that is the same for all terms of
    /// a result, if there is one.
    bool squares = false;
    /// If not 0, a mean cuts its terms into so many pieces. Along its first reduced axis it then gives each
    /// piece's mean, and after those each one's variance. Those of all terms are the mean of the means, and
    /// their variance plus the mean of the variances, which is what it computes if those are a second input.
    std::int64_t moment_pieces = 0;

    /// A reduction gives the map of an attention's mask, which `kernels/attention/step_map.cl` describes. An
    /// attention may take that as a fifth input.
    bool maps_mask = false;

    bool has_layer_norm() const { return prologue && prologue->centers; }
};

/// Copies one input of this type into whatever layout the output has.
Operation copy_of(ElementType element);

}  // namespace clarion
