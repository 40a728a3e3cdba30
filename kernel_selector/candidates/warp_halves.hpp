#pragma once

// What the kernels share whose warps arrange their own fragments for tensor cores.

#include "core/errors.hpp"
#include "kernel_selector/kernel_builder.hpp"
#include "kernel_selector/megakernel_source.hpp"

namespace clarion {

struct WarpHalvesParameters {
    Code half, halves_form;

    static constexpr std::string_view file = "tensor_core/warp_halves.cl";
    static void fields(auto& self, auto&& field) {
        field("HALF", self.half);
        field("HALVES_FORM", self.halves_form);
    }
};

inline bool has_warp_halves(const DeviceProfile& device) {
    return device.has_inline_ptx && device.has(MatrixInstruction::mma_sync);
}

/// What a group may use for so many tokens. One or two leave room for four groups on a compute unit of
/// Hopper's, so that two can load while two work.
inline std::int64_t streaming_local_bytes(const DeviceProfile& device, const Dimension& tokens) {
    constexpr std::int64_t quarter_unit = 54 << 10;
    return std::min(most_stage_local_bytes(device), typical(tokens) <= 2 ? quarter_unit : 2 * quarter_unit);
}

inline void include_warp_halves(KernelBuilder& builder, ElementType element) {
    builder.include("tensor_core/copy_ptx.cl");
    builder.include(
        WarpHalvesParameters{.half = storage_type(element),
                             .halves_form = fmt::format("\"m16n8k16.row.col.f32.{0}.{0}.f32\"", element)});
}

}  // namespace clarion
