#pragma once

#include "core/rules/checks.hpp"

namespace clarion {

/// The shape rules of primitives for which the host reads a value. Sizes that only a run can tell are checked
/// in that run.
class ControlRules : Checks {
public:
    using Checks::Checks;

    TensorType operator()(ReadSizes& read) {
        expect_inputs(1);
        require(is_integer(inputs[0].element) && element_count(shape(0)) == std::ssize(read.symbols),
                "{} sizes cannot be read from {}", read.symbols.size(), inputs[0]);
        for (const std::string& symbol : read.symbols)
            require(!symbol.empty() && std::ranges::count(read.symbols, symbol) == 1,
                    "each symbol needs a name of its own");
        return inputs[0];
    }

    TensorType operator()(Condition& condition) {
        expect_inputs(3);
        expect_truth(0);
        expect_shape(1, "first result", condition.shape);
        expect_shape(2, "second result", condition.shape);
        return {common_element(1), condition.shape};
    }

    TensorType operator()(LoopVariable& variable) {
        expect_inputs(1);
        expect_shape(0, "first value", variable.shape);
        return like_first(variable.shape);
    }

    std::vector<TensorType> operator()(Loop& /*loop*/) {
        require(!inputs.empty() && inputs.size() % 2 == 0,
                "it takes pairs of a variable and its next value, not {} inputs", inputs.size());
        expect_truth(0);
        std::vector<TensorType> variables;
        for (std::size_t next = 1; next < inputs.size(); next += 2) {
            const TensorType& variable = variables.emplace_back(inputs[next - 1]);
            const auto may_become = [](const Dimension& size, const Dimension& later) {
                return !is_constant({size, later}) || size == later;
            };
            require(inputs[next].element == variable.element &&
                        std::ranges::equal(variable.shape, shape(next), may_become),
                    "a variable of {} cannot become {}", variable, inputs[next]);
        }
        return variables;
    }

private:
    void expect_truth(std::size_t input) const {
        require(inputs[input].element == ElementType::boolean && element_count(shape(input)) == 1,
                "the condition is {}, not one boolean", inputs[input]);
    }
};

}  // namespace clarion
