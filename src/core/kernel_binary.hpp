#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

/// What a driver built from a batch of kernels.
struct KernelBinary {
    /// For each kernel, the fingerprint of its source, options, device and driver.
    std::vector<std::string> keys;
    /// A vector of u8.
    Tensor code;

    static void fields(auto& self, auto&& field) {
        field("keys", self.keys);
        field("code", self.code);
    }
};

struct KernelBinaries : std::vector<KernelBinary> {};

}  // namespace clarion
