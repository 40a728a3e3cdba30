#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/chain_source.hpp"

#include <cmath>

namespace clarion {
namespace {

/// Every tensor of an attention is indexed by (head, row, column), all leading axes making the head.
Grouping head_groups(const Problem& problem) {
    const std::int64_t last = problem.output.shape.size() - 1;
    return {axis_range(0, last - 1), {last - 1}, {last}};
}

struct AttentionSizes {
    explicit AttentionSizes(const Problem& problem)
        : heads(extent(problem.output.shape, head_groups(problem)[0])),
          queries(extent(problem.output.shape, head_groups(problem)[1])),
          keys(extent(problem.inputs[1].shape, head_groups(problem)[1])),
          depth(problem.inputs[0].shape.back()),
          columns(problem.output.shape.back()) {}

    Dimension operations() const { return 2 * heads * queries * keys * (depth + columns); }

    Dimension heads;
    Dimension queries;
    Dimension keys;
    Dimension depth;
    Dimension columns;
};

/// Defines the sizes, the inputs in the given layouts, and the epilogue.
void define_attention(KernelBuilder& builder, const Problem& problem, const std::vector<Layout>& inputs,
                      std::int64_t width) {
    const AttentionSizes sizes(problem);
    const Grouping groups = head_groups(problem);
    builder.size("HEADS", sizes.heads);
    builder.size("QUERIES", sizes.queries);
    builder.size("KEYS", sizes.keys);
    builder.size("DEPTH", sizes.depth);
    builder.size("COLUMNS", sizes.columns);
    builder.number("SCALE", std::get<Attention>(problem.operation.primitive).scale);
    for (std::size_t input = 0; const char* name : {"query", "key", "value"}) {
        builder.demand(input, inputs[input]);
        builder.read(name, input, inputs[input], groups);
        ++input;
    }
    builder.constant("HAS_MASK", problem.operation.arity == 4);
    if (problem.operation.arity == 4) {
        Shape scores = problem.output.shape;
        scores.back() = sizes.keys;
        const Layout mask = inputs[3].broadcast(scores);
        builder.read("mask", 3, mask, groups);
        builder.constant("MASK_WIDTH", widest_vector(mask, groups, 2));
    }
    builder.epilogue({problem.output.shape, groups}, width);
}

/// Queries, keys and values as f16 in aligned runs of 8.
std::vector<Layout> aligned_inputs(const Problem& problem) {
    std::vector<Layout> inputs = problem.inputs;
    for (Layout& input : std::span(inputs).first(3))
        if (input.element != ElementType::f16 || !is_aligned(input, head_groups(problem), 8))
            input = Layout::row_major({ElementType::f16, input.shape});
    return inputs;
}

Answer offer_tensor_cores(const Problem& problem, Multiplier multiplier) {
    if (const auto declined = check_tensor_cores(problem, multiplier)) return *declined;
    const AttentionSizes sizes(problem);
    for (const Dimension& size : {sizes.depth, sizes.columns})
        if (!size.is_constant() || size.value() % 8 != 0 || size.value() > 128 || size == 0)
            return Declined{"the sizes of a head are no constant multiples of 8 up to 128"};

    constexpr WarpTiling tiling{64, 64, 4, 1};
    const std::int64_t depth_blocks = ceil_divide(sizes.depth.value(), 64);
    const std::int64_t column_blocks = ceil_divide(sizes.columns.value(), 64);
    const Dimension tiles = sizes.heads * ceil_divide(sizes.queries, 64);
    const std::int64_t registers = 88 + 32 * column_blocks + (problem.operation.arity == 4 ? 40 : 0);
    std::vector<Offer> offers;
    for (const std::int64_t stages : {2, 3, 5}) {
        const std::int64_t local_bytes = (depth_blocks + stages * (depth_blocks + column_blocks)) * 64 * 128;
        const std::int64_t resident = resident_groups(problem.device, tiling.items(), registers, local_bytes);
        if (resident == 0 || (problem.in_chain && local_bytes > chain_local_bytes)) continue;
        const auto plan = [=, &problem] {
            KernelBuilder builder(problem, "attention_tensor_core");
            builder.constant("STAGES", stages);
            define_attention(builder, problem, aligned_inputs(problem), 8);
            std::vector<std::string_view> files = define_tile(builder, tiling, multiplier);
            files.emplace_back(multiplier == Multiplier::wgmma ? "attention/weigh_wgmma.cl"
                                                               : "attention/weigh_mma_sync.cl");
            files.emplace_back("attention/tensor_core.cl");
            KernelPlan result = builder.finish(files, tiling.items(), tiles, local_bytes);
            result.source.needs_sm_90a = multiplier == Multiplier::wgmma;
            result.source.resident_groups = resident;
            result.operations = sizes.operations();
            return result;
        };
        const double per_unit = std::ceil(typical(tiles) / problem.device.compute_units);
        const double step = (multiplier == Multiplier::wgmma ? 200 : 300) * (depth_blocks + column_blocks);
        const double steps = std::ceil(typical(sizes.keys) / 64) + 2;
        const double cycles = steps * std::hypot(per_unit * step, std::max(1.0, per_unit / resident) *
                                                                      (2 * step + 400.0 / stages));
        offers.push_back(
            {fmt::format("stages={}", stages), cycles / Rates(problem.device).cycles_per_second, plan});
    }
    if (offers.empty()) return Declined{"no tile fits the device's local memory"};
    return offers;
}

}  // namespace

Answer attention_mma_sync(const Problem& problem) {
    return offer_tensor_cores(problem, Multiplier::mma_sync);
}
Answer attention_wgmma(const Problem& problem) { return offer_tensor_cores(problem, Multiplier::wgmma); }

Answer attention_vector(const Problem& problem) {
    if (!problem.device.is_cpu) return Declined{"the device is not a CPU"};
    const AttentionSizes sizes(problem);
    for (const Dimension& size : {sizes.depth, sizes.columns})
        if (!problem.specialize || !size.is_constant() || size.value() > 256 || size == 0)
            return Declined{"the sizes of a head are no constants up to 256"};
    const std::int64_t lanes = std::clamp<std::int64_t>(problem.device.vector_width, 4, 16);
    const Dimension tiles = sizes.heads * ceil_divide(sizes.queries, lanes);

    const auto plan = [=, &problem] {
        KernelBuilder builder(problem, "attention_vector");
        builder.constant("LANES", lanes);
        define_attention(builder, problem, problem.inputs, 1);
        KernelPlan result = builder.finish({"attention/vector.cl"}, 1, tiles);
        result.operations = sizes.operations();
        return result;
    };
    return std::vector<Offer>{
        {"", streaming_seconds(problem, typical(tiles), typical(sizes.keys * sizes.depth) / 4), plan}};
}

Answer attention_plain(const Problem& problem) {
    const AttentionSizes sizes(problem);
    const Grouping groups = head_groups(problem);
    const std::int64_t limit = usual_width(problem);
    const std::int64_t width = widest_vector(problem.inputs[2], groups, limit);
    const std::int64_t depth_width =
        widest_vector(problem.inputs[0], groups, widest_vector(problem.inputs[1], groups, limit));
    const std::int64_t results = std::min<std::int64_t>(width * 16, 64);
    const Dimension parts = sizes.heads * sizes.queries * ceil_divide(sizes.columns, results);

    const auto plan = [=, &problem] {
        KernelBuilder builder(problem, "attention_plain");
        builder.constant("RESULTS", results);
        builder.constant("DEPTH_WIDTH", depth_width);
        define_attention(builder, problem, problem.inputs, width);
        const std::int64_t items = usual_items(problem.device);
        KernelPlan result = builder.finish({"attention/plain.cl"}, items, ceil_divide(parts, items));
        result.operations = sizes.operations();
        return result;
    };
    const double loads = typical(sizes.keys * sizes.depth) / depth_width;
    return std::vector<Offer>{{"", streaming_seconds(problem, typical(parts), loads), plan}};
}

}  // namespace clarion
