#pragma once

// What the candidates for Intel's and AMD's matrix units share. kernels/matrix_unit/unit.cl explains the
// terms. No card has timed them, so their estimates only count instructions.

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

struct MatrixUnit {
    MatrixInstruction instruction;
    std::string_view file;
    std::int64_t lanes;
    /// Of a fragment.
    std::int64_t rows;
    std::int64_t columns;

    std::int64_t own_sums() const { return rows * columns / lanes; }
};

/// The unit of the problem's device, if it has one that computes in the problem's precision.
std::variant<MatrixUnit, Declined> matrix_unit_for(const Problem& problem);

/// Includes the files that go before the kernel's own.
void include_unit(KernelBuilder& builder, const MatrixUnit& unit, ElementType of_rows,
                  ElementType of_columns);

/// The time of one compute unit for rows x columns sums, when each sub-group holds so many fragments of them.
double multiply_seconds(const DeviceProfile& device, const MatrixUnit& unit, double sums, double depth_bytes,
                        std::int64_t row_fragments, std::int64_t column_fragments);

}  // namespace clarion
