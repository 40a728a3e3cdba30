#pragma once

#include "core/decoding.hpp"
#include "core/rules/checks.hpp"

namespace clarion {

/// The shape rules of the primitives that language models need.
class DecodingRules : Checks {
public:
    using Checks::Checks;

    TensorType operator()(RmsNormalize& /*normalize*/) {
        expect_floats(1, 1);
        require(!shape(0).empty(), "a scalar has no axis to normalise");
        return inputs[0];
    }

    TensorType operator()(Dequantize& dequantize) {
        const auto [bits, block] = dequantize;
        expect_inputs(std::clamp<std::size_t>(inputs.size(), 2, 3));
        require(bits == 2 || bits == 4 || bits == 8, "levels have 2, 4 or 8 bits, not {}", bits);
        require(block > 0 && block <= INT32_MAX && block % matvec_run == 0, "a block cannot have {} levels",
                block);
        expect_float(1);
        require(!shape(1).empty(), "the scales have no axis of blocks");
        const auto with_blocks_of = [&](std::int64_t size) {
            Shape whole = shape(1);
            whole.back() = whole.back() * size;
            return whole;
        };
        expect_type(0, "levels", ElementType::u8, with_blocks_of(block * bits / 8));
        if (inputs.size() == 3) expect_type(2, "zeros", ElementType::u8, shape(1));
        return {inputs[1].element, with_blocks_of(block)};
    }

    TensorType operator()(PagedAttention& attention) {
        expect_inputs(inputs.size() > paged::cosines ? paged::sines + 1 : paged::cosines);
        for (std::size_t input = 0; input < inputs.size(); ++input)
            if (input != paged::lengths && input != paged::table) expect_float(input);
        const Shape& query = shape(paged::query);
        const Shape& cache = shape(paged::cache);
        require(query.size() == 4 && cache.size() == 5 && query[2].is_constant() &&
                    is_constant({cache.begin() + 1, cache.end()}) && cache[1] != 0 && cache[3] != 0 &&
                    cache[2] == 2 && cache[4] == query[3] && query[3] != 0 &&
                    is_multiple(query[2], cache[1].value()),
                "the cache {} does not suit the queries {}", cache, query);
        expect_shape(paged::key, "keys", {query[0], query[1], cache[1], query[3]});
        expect_shape(paged::value, "values", {query[0], query[1], cache[1], query[3]});
        expect_type(paged::lengths, "lengths", ElementType::i32, {query[0]});
        expect_type(paged::table, "table", ElementType::i32, {query[0], last_size(paged::table)});
        require(attention.window >= 0 && attention.window <= INT32_MAX, "the window cannot be {}",
                attention.window);
        if (inputs.size() == paged::cosines) return inputs[paged::query];

        const Shape& angles = shape(paged::cosines);
        require(angles.size() == 2 && is_constant(angles) && angles[0] != 0 &&
                    2 * angles[1].value() <= query[3].value(),
                "the cosines {} do not suit the queries {}", angles, query);
        expect_shape(paged::sines, "sines", angles);
        return inputs[paged::query];
    }

    TensorType operator()(Sample& /*sample*/) {
        expect_inputs(2);
        expect_float(0);
        require(shape(0).size() == 2 && shape(0)[1].is_constant() && shape(0)[1] != 0,
                "the logits {} are no rows of a constant length", shape(0));
        expect_type(1, "settings", ElementType::f32, {shape(0)[0], 4});
        return {ElementType::i64, {shape(0)[0], 1}};
    }

private:
    Dimension last_size(std::size_t input) const { return shape(input).empty() ? 1 : shape(input).back(); }

    void expect_type(std::size_t input, std::string_view role, ElementType element, const Shape& wanted) {
        require(inputs[input].element == element, "the {} must be {}, not {}", role, element,
                inputs[input].element);
        expect_shape(input, role, wanted);
    }
};

}  // namespace clarion
