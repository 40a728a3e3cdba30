// The contractions for CPUs: kernels/contraction/vector.cl, with either of its ways to multiply.

#include "core/errors.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"

#include <algorithm>

namespace clarion {
namespace {

struct FloatsParameters {
    Literal is_integer;

    static constexpr std::string_view file = "contraction/vector_floats.cl";
    static void fields(auto& self, auto&& field) { field("IS_INTEGER", self.is_integer); }
};

struct VnniParameters {
    Literal left_is_signed, flips_right;

    static constexpr std::string_view file = "contraction/vector_vnni.cl";
    static void fields(auto& self, auto&& field) {
        field("LEFT_IS_SIGNED", self.left_is_signed);
        field("FLIPS_RIGHT", self.flips_right);
    }
};

struct VectorParameters {
    Literal tile_rows, vectors, runs_fit;
    Size run;

    static constexpr std::string_view file = "contraction/vector.cl";
    static void fields(auto& self, auto&& field) {
        field("TILE_ROWS", self.tile_rows);
        field("VECTORS", self.vectors);
        field("RUNS_FIT", self.runs_fit);
        field("RUN", self.run);
    }
};

/// A core starts two multiply-adds, or two loads, in a cycle, and nearly keeps that up.
constexpr double cycles_per_vector_instruction = 0.6;
constexpr std::int64_t narrowest_vector = 4;

struct Multiplication {
    /// The steps of the depth that one instruction takes, and that one call of `multiply_run` does.
    std::int64_t steps;
    Dimension run;
    /// The vectors of sums that a row needs beyond its results.
    std::int64_t further_vectors;
    std::function<void(KernelBuilder&)> include;
};

std::optional<Declined> objection(const Contraction& contraction) {
    if (!contraction.problem().device.is_cpu) return Declined{"the device is not a CPU"};
    if (contraction.has_groups() && !is_multiple(contraction.columns, narrowest_vector))
        return Declined{"the channels of a group are no multiple of 4"};
    if (contraction.problem().inputs[1].shape.size() == 1) return Declined{"the right operand is a vector"};
    return {};
}

std::vector<Offer> offers_for(const Contraction& contraction, const Multiplication& multiplication) {
    const DeviceProfile& device = contraction.problem().device;
    const std::int64_t registers = device.vector_width >= 16 ? 28 : 12;  // Of 32 or 16, less the operands'.
    // A block of columns may not reach into the next group.
    const auto fits = [&](std::int64_t block) {
        return !contraction.has_groups() || is_multiple(contraction.columns, block);
    };
    std::int64_t width = std::clamp<std::int64_t>(device.vector_width, narrowest_vector, 16);
    while (!fits(width)) width /= 2;
    std::vector<Offer> offers;
    for (const std::int64_t vectors : {4, 3, 2, 1}) {
        if (!fits(vectors * width) || (vectors == 3 && !contraction.has_groups())) continue;
        const std::int64_t row_vectors = vectors + multiplication.further_vectors;
        // More than 8 rows would not have a register each for their addresses.
        const std::int64_t rows =
            contraction.rows == 1 ? 1 : std::min<std::int64_t>((registers - vectors) / row_vectors, 8);
        Contraction blocked = contraction;
        blocked.block_right(vectors * width, multiplication.steps);
        const Dimension tiles = blocked.tiles(rows, vectors * width);
        const double cycles = typical(tiles * blocked.depth) / multiplication.steps *
                              std::max(rows * row_vectors, rows + vectors) * cycles_per_vector_instruction;
        const auto plan = [blocked, multiplication, rows, vectors, width, tiles] {
            const Dimension& run = multiplication.run;
            KernelBuilder builder(blocked.problem(), "contraction_vector");
            builder.spare_builds();
            blocked.define(builder, width);
            multiplication.include(builder);
            builder.include(VectorParameters{.tile_rows = rows,
                                             .vectors = vectors,
                                             .runs_fit = run == blocked.left_run() || blocked.has_window(),
                                             .run = run});
            KernelPlan result = builder.finish(1, tiles);
            result.operations = blocked.operations();
            return result;
        };
        const double seconds = seconds_of_cycles(device, cycles / device.compute_units);
        offers.push_back(
            {fmt::format("tile={}x{}", rows, vectors * width), seconds + blocked.reorder_seconds(), plan});
    }
    return offers;
}

/// The longest run whose sums are exact in f32. It may not reach from one tap of a window into the next.
std::int64_t exact_run(const Contraction& contraction) {
    std::int64_t run = exact_byte_products;
    while (contraction.has_window() && !is_multiple(contraction.left_run(), run)) --run;
    return run;
}

}  // namespace

Answer contraction_vector(const Problem& problem) {
    Contraction contraction(problem);
    if (const auto declined = objection(contraction)) return *declined;
    contraction.unify_sources();
    const FloatsParameters floats{.is_integer = contraction.is_integer()};
    if (contraction.is_integer())
        contraction.pack_left(ElementType::f32);
    else if (!contraction.is_left_contiguous())
        contraction.pack_left();
    return offers_for(contraction,
                      {.steps = 1,
                       .run = contraction.is_integer() ? exact_run(contraction) : contraction.left_run(),
                       .further_vectors = 0,
                       .include = [floats](KernelBuilder& builder) { builder.include(floats); }});
}

Answer contraction_vnni(const Problem& problem) {
    constexpr std::int64_t word = 4;
    if (!problem.device.has_vnni)
        return Declined{"it needs AVX-512 VNNI on PoCL, with vendor kernels allowed"};
    Contraction contraction(problem);
    if (const auto declined = objection(contraction)) return *declined;
    if (contraction.has_groups() && !is_multiple(contraction.columns, 16))
        return Declined{"the channels of a group are no multiple of 16"};
    if (contraction.left_width(word) < word) contraction.pack_left();
    if (contraction.left_width(word) < word)
        return Declined{"the channels, or the depth, are no multiple of 4"};

    const ElementType left = contraction.element_of(0);
    const bool are_alike = left == contraction.element_of(problem.operation.arity - 1);
    const VnniParameters vnni{.left_is_signed = left == ElementType::i8, .flips_right = are_alike};
    return offers_for(contraction, {.steps = word,
                                    .run = contraction.left_run(),
                                    .further_vectors = are_alike ? 1 : 0,
                                    .include = [vnni](KernelBuilder& builder) { builder.include(vnni); }});
}

}  // namespace clarion
