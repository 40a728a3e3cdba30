#include "kernel_selector/candidates/matrix_unit.hpp"

#include "kernel_selector/cost_model.hpp"

#include <algorithm>

namespace clarion {
namespace {

struct UnitParameters {
    Literal lanes, fragment_rows, fragment_columns, own_sums;
    Code a_type, b_type;
    Literal a_is_unsigned, b_is_unsigned, is_integer, is_bf16, is_emulated;

    static constexpr std::string_view file = "matrix_unit/unit.cl";
    static void fields(auto& self, auto&& field) {
        field("LANES", self.lanes);
        field("FRAGMENT_ROWS", self.fragment_rows);
        field("FRAGMENT_COLUMNS", self.fragment_columns);
        field("OWN_SUMS", self.own_sums);
        field("A_TYPE", self.a_type);
        field("B_TYPE", self.b_type);
        field("A_IS_UNSIGNED", self.a_is_unsigned);
        field("B_IS_UNSIGNED", self.b_is_unsigned);
        field("IS_INTEGER", self.is_integer);
        field("IS_BF16", self.is_bf16);
        field("IS_EMULATED", self.is_emulated);
    }
};

constexpr std::string_view dpas_file = "matrix_unit/dpas.cl";

// clang-format off
constexpr auto units = std::to_array<MatrixUnit>({
    {MatrixInstruction::dpas_8,  dpas_file,              8,  8,  8},
    {MatrixInstruction::dpas_16, dpas_file,             16, 16,  8},
    {MatrixInstruction::wmma,    "matrix_unit/wmma.cl", 32, 16, 16},
    {MatrixInstruction::mfma,    "matrix_unit/mfma.cl", 64, 16, 16},
});
// clang-format on

}  // namespace

std::variant<MatrixUnit, Declined> matrix_unit_for(const Problem& problem) {
    const auto* const unit =
        std::ranges::find_if(units, [&](const auto& one) { return problem.device.has(one.instruction); });
    if (unit == units.end())
        return Declined{"it needs the matrix unit of an Intel or AMD GPU, with vendor kernels allowed"};
    if (problem.operation.precision == ElementType::f32) return Declined{"the precision is f32"};
    return *unit;
}

void include_unit(KernelBuilder& builder, const MatrixUnit& unit, ElementType of_rows,
                  ElementType of_columns) {
    const bool is_emulated = builder.problem().device.emulates_matrix_unit;
    builder.include(UnitParameters{.lanes = unit.lanes,
                                   .fragment_rows = unit.rows,
                                   .fragment_columns = unit.columns,
                                   .own_sums = unit.own_sums(),
                                   .a_type = storage_type(of_columns),
                                   .b_type = storage_type(of_rows),
                                   .a_is_unsigned = of_columns == ElementType::u8,
                                   .b_is_unsigned = of_rows == ElementType::u8,
                                   .is_integer = !is_half(of_rows),
                                   .is_bf16 = of_rows == ElementType::bf16,
                                   .is_emulated = is_emulated});
    builder.include(unit.file);
    builder.include("matrix_unit/fragments.cl");
    if (unit.file == dpas_file && !is_emulated) builder.require_sub_groups(unit.lanes);
}

double multiply_seconds(const DeviceProfile& device, const MatrixUnit& unit, double sums, double depth_bytes,
                        std::int64_t row_fragments, std::int64_t column_fragments) {
    // Loading a fragment is taken to cost as much as multiplying it. Two bytes of depth are two operations.
    const double effort = 1 + 1.0 / row_fragments + 1.0 / column_fragments;
    return seconds_of_cycles(device,
                             effort * sums * depth_bytes / device.matrix_instructions.at(unit.instruction));
}

}  // namespace clarion
