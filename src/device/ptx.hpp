#pragma once

#include "core/kernel_code.hpp"

#include <span>

namespace clarion {

/// True if the kernel needs something that NVIDIA's OpenCL C cannot say.
bool needs_ptx_edits(const KernelCode& kernel);

/// Source that compiles to PTX which the assembler refuses, until `edit_ptx` has seen it.
constexpr std::string_view assembler_stop = "kernel void stop(void) { asm volatile(\"not_yet_edited;\"); }\n";

/// Edits the binary of an NVIDIA program, which is PTX text. It frees the instructions that
/// kernels/tensor_core/wgmma.cl hides in comments, states how many groups must fit on a compute unit,
/// and pastes a megakernel's stages into it as kernels/megakernel/gate.cl describes.
std::string edit_ptx(std::string ptx, std::span<const KernelCode* const> kernels);

}  // namespace clarion
