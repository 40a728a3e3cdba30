#pragma once

#include "bench/axes.hpp"

#include <clarion/primitives.hpp>

#include <array>

namespace clarion::bench {

enum class Driver { conv, pool, matmul, copy };

/// In the order of `Driver`. Each is also an option, such as --conv.
constexpr std::array<std::string_view, 4> driver_names{"conv", "pool", "matmul", "copy"};

inline std::string_view name_of(Driver driver) { return driver_names[static_cast<int>(driver)]; }

/// What one run does, from which its rates follow.
struct Work {
    double operations = 0;
    /// Of the outputs.
    double elements = 0;
    /// Weights count as inputs.
    double input_bytes = 0;
    double output_bytes = 0;
};

/// A descriptor as it was written, with the axes to run it over. `{NAME}` in it stands for an axis's value.
struct Case {
    Driver driver = Driver::conv;
    std::string descriptor;
    std::vector<Axis> axes;
};

/// One primitive at fixed sizes.
struct Problem {
    struct Operand {
        Shape shape;
        /// Known ahead of the run, so that a kernel may have it packed.
        bool is_weight = false;
    };

    Driver driver = Driver::conv;
    /// The axes that have a say in this problem.
    State state;
    /// With all that was left out filled in, and without the name.
    std::string descriptor;
    /// The same numbers, with commas between.
    std::string fields;
    std::string name;

    Primitive primitive;
    ElementType element = ElementType::f32;
    std::vector<Operand> operands;
    Work work;
};

/// A problem for each state of the axes that the case uses.
std::vector<Problem> expand(const Case& source);

/// True if the axis has a say in the case: it is one of the driver's own, or the descriptor names it.
bool uses(const Case& source, const std::string& axis);

/// The share of zeros among made-up inputs: the axis "zeros".
double zeros_of(const State& state);

/// The options and descriptor that run just this problem.
std::string command_of(const Problem& problem);

}  // namespace clarion::bench
