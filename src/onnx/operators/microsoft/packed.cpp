// Weights of a few bits, with a scale and a zero point for each block.

#include "core/decoding.hpp"
#include "core/element_type.hpp"
#include "onnx/operators/microsoft/microsoft.hpp"

namespace clarion::onnx::microsoft {
namespace {

using enum Function;

constexpr std::int64_t byte_bits = 8;

std::int64_t bits_of(Call& call) {
    const std::int64_t bits = call.integer("bits", 4);
    if (bits != 2 && bits != 4 && bits != byte_bits) refuse("weights of {} bits are not supported", bits);
    return bits;
}

/// The levels that the bytes along the last axis hold, from their lowest bits on.
Operand unpack(const Operand& bytes, std::int64_t bits) {
    require(bytes.element() == ElementType::u8 && bytes.rank() > 0, "{} holds no packed levels",
            bytes.type());
    if (bits == byte_bits) return bytes;
    const Operand shifts = bytes.builder().add(Range{0, byte_bits / bits, bits}).cast(ElementType::u8);
    const Operand levels =
        unsqueeze(bytes, -1).then(shift_right, {shifts}).then(bitwise_and, {bytes.scalar((1 << bits) - 1)});
    return merge_axes(levels, levels.rank() - 2, levels.rank());
}

/// For levels [..., bytes], scales [..., blocks] and packed zeros. Empty if `Dequantize` cannot take them.
std::optional<Operand> dequantized(const Dequantize& packing, const Operand& levels, const Operand& scales,
                                   const std::optional<Operand>& zeros) {
    if (packing.block % matvec_run != 0 || !is_float(scales.element()) ||
        (zeros && zeros->element() != ElementType::u8) ||
        levels.shape().back() * byte_bits != scales.shape().back() * packing.block * packing.bits)
        return {};
    if (!zeros) return levels.then(packing, {scales});
    return levels.then(packing, {scales, unpack(*zeros, packing.bits).slice(-1, 0, scales.shape().back())});
}

Results lower_matmul(Call& call) {
    call.disregard({"accuracy_level"});  // It only permits less accuracy.
    call.support_only<std::int64_t>("weight_prepacked", 0);
    const std::int64_t bits = bits_of(call);
    const auto depth = call.get<std::int64_t>("K");
    const auto outputs = call.get<std::int64_t>("N");
    const auto block = call.get<std::int64_t>("block_size");
    require(depth > 0 && outputs > 0 && block > 0, "K, N and block_size must be positive");
    const Dimension blocks = ceil_divide(Dimension(depth), block);
    const Operand data = call.input(0);

    const Operand scales = call.input(2).reshape({outputs, blocks}).cast(data.element());
    const Operand levels = call.input(1).reshape({outputs, -1});
    std::optional<Operand> given = call.optional_input(3);
    if (given) given = given->reshape({outputs, -1});
    const auto groups = call.optional_input(4);
    if (const auto packed = groups ? std::nullopt : dequantized({bits, block}, levels, scales, given))
        return plus_input(call, 5, data.then(FullyConnected{}, {packed->slice(1, 0, depth)}));

    Operand zeros = scales.scalar(1 << (bits - 1)).then(Broadcast{scales.shape()});
    if (given)
        zeros = (is_real(given->element()) ? *given : unpack(*given, bits).slice(1, 0, blocks))
                    .cast(data.element());
    Operand weights = unpack(levels, bits).cast(data.element());
    if (groups) {
        const Operand owners = groups->slice(0, 0, depth);
        weights =
            (weights.slice(1, 0, depth) - zeros.then(Gather{1}, {owners})) * scales.then(Gather{1}, {owners});
    } else {
        weights = (weights.reshape({outputs, blocks, block}) - unsqueeze(zeros, 2)) * unsqueeze(scales, 2);
        weights = merge_axes(weights, 1, 3).slice(1, 0, depth);
    }
    return plus_input(call, 5, data.then(FullyConnected{}, {weights}));
}

/// Only the rows that are asked for are widened. The reader gives levels of 4-bit types as i8.
Results lower_gather(Call& call) {
    const std::int64_t bits = bits_of(call);
    const Operand data = call.input(0);
    const Operand indices = call.input(1);
    const std::int64_t gathered = resolve_axis(call.integer("gather_axis", 0), data.rank());
    const std::int64_t quantized = resolve_axis(call.integer("quantize_axis", 1), data.rank());
    const std::int64_t block = call.integer("block_size", 128);
    const bool is_packed = data.element() == ElementType::u8;
    require(block > 0, "block_size is {}", block);
    require(!is_packed || bits == byte_bits || gathered + 1 < data.rank(),
            "it cannot gather along the packed axis");
    if (is_packed && quantized + 1 == data.rank() && gathered != quantized) {
        const auto taken = [&](const Operand& table) { return table.then(Gather{gathered}, {indices}); };
        const auto zeros = call.optional_input(3);
        if (const auto packed = dequantized({bits, block}, taken(data), taken(call.input(2)),
                                            zeros ? std::optional(taken(*zeros)) : std::nullopt))
            return *packed;
    }
    const auto levels_of = [&](const Operand& stored) {
        return (is_packed ? unpack(stored, bits) : stored).cast(ElementType::f32);
    };
    const Operand levels = levels_of(data.then(Gather{gathered}, {indices}));

    const Operand block_size = call.builder().size(block);
    const Operand rows =
        gathered == quantized ? resolve_indices(indices, data.shape()[gathered]) / block_size : indices;
    const auto spread = [&](const Operand& parameters) {
        if (gathered == quantized) return parameters;
        const std::int64_t axis = quantized < gathered ? quantized : quantized + indices.rank() - 1;
        return parameters.then(Gather{axis},
                               {call.builder().add(Range{.count = levels.shape()[axis]}) / block_size});
    };
    const Operand scales = spread(call.input(2).then(Gather{gathered}, {rows}));
    Operand zeros = levels.scalar(is_packed ? 1 << (bits - 1) : 0);
    if (const auto given = call.optional_input(3))
        zeros = spread(levels_of(given->then(Gather{gathered}, {rows})));
    return ((levels - zeros) * scales.cast(ElementType::f32)).cast(scales.element());
}

}  // namespace

OperatorTable packed_operators() {
    return {
        {"GatherBlockQuantized", lower_gather},
        {"MatMulNBits", lower_matmul},
    };
}

}  // namespace clarion::onnx::microsoft
