#pragma once

#include "core/layout.hpp"

namespace clarion {

/// One entry of `CustomKernel::arguments`.
struct CustomArgument {
    bool is_output = false;
    std::size_t port = 0;
    std::string format = "BFYX";
};

std::string to_string(const CustomArgument& argument);
std::vector<CustomArgument> parse_arguments(const CustomKernel& kernel);

/// The dense layout of a format. A tensor of lower rank lacks the last of the axes B, F, Y and X.
Layout custom_layout(const TensorType& type, const std::string& format);
/// The layout in which the kernel writes an output.
Layout output_layout(const CustomKernel& kernel, std::size_t output);

/// The shape rule, which also fills in the arguments and the global size.
std::vector<TensorType> check_custom_kernel(CustomKernel& kernel, const std::vector<TensorType>& inputs);

}  // namespace clarion
