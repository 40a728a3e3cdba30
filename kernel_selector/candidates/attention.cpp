// What all candidates for attention share, and the portable ones.

#include "kernel_selector/candidates/attention.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct AttentionParameters {
    Size heads, queries, keys, depth, columns;
    Number scale;
    Literal has_mask;

    static constexpr std::string_view file = "attention/attention.cl";
    static void fields(auto& self, auto&& field) {
        field("HEADS", self.heads);
        field("QUERIES", self.queries);
        field("KEYS", self.keys);
        field("DEPTH", self.depth);
        field("COLUMNS", self.columns);
        field("SCALE", self.scale);
        field("HAS_MASK", self.has_mask);
    }
};

struct PlainParameters {
    Literal results, depth_width;

    static constexpr std::string_view file = "attention/plain.cl";
    static void fields(auto& self, auto&& field) {
        field("RESULTS", self.results);
        field("DEPTH_WIDTH", self.depth_width);
    }
};

struct VectorParameters {
    Literal lanes;

    static constexpr std::string_view file = "attention/vector.cl";
    static void fields(auto& self, auto&& field) { field("LANES", self.lanes); }
};

struct TiledParameters {
    Literal item_rows;

    static constexpr std::string_view file = "attention/tiled.cl";
    static void fields(auto& self, auto&& field) { field("ITEM_ROWS", self.item_rows); }
};

/// The tiled kernel's items keep an eighth of their rows' sums in registers.
constexpr std::int64_t largest_tiled_head = 160;
constexpr std::int64_t tiled_items = 128;
constexpr std::int64_t tiled_keys = 32;

/// The vector kernel keeps a head's queries and sums on the stack.
constexpr std::int64_t largest_vector_head = 256;
/// Of its loads, which are of neighbours and do not wait for each other.
constexpr double vector_loads_at_once = 4;

/// Tables of biases often have the heads innermost, which would cost a fetch for each score.
Layout mask_layout(const Problem& problem) {
    const Layout& mask = problem.inputs[3];
    const std::int64_t rank = std::ssize(mask.shape);
    const bool is_scattered =
        rank > 2 && std::ranges::all_of(Integers{rank - 2, rank - 1}, [&](std::int64_t axis) {
            return mask.shape[axis] != 1 && typical(mask.strides[axis]) > 1;
        });
    return is_scattered ? Layout::row_major(mask.type()) : mask;
}

}  // namespace

Grouping head_groups(const Problem& problem) {
    const std::int64_t last = problem.output.shape.size() - 1;
    return {axis_range(0, last - 1), {last - 1}, {last}};
}

AttentionSizes::AttentionSizes(const Problem& problem)
    : heads(extent(problem.output.shape, head_groups(problem)[0])),
      queries(extent(problem.output.shape, head_groups(problem)[1])),
      keys(extent(problem.inputs[1].shape, head_groups(problem)[1])),
      depth(problem.inputs[0].shape.back()),
      columns(problem.output.shape.back()) {}

Layout mask_view(const Problem& problem) {
    Shape scores = problem.output.shape;
    scores.back() = AttentionSizes(problem).keys;
    return mask_layout(problem).broadcast(scores);
}

std::vector<Layout> inputs_for_fragments(const Problem& problem) {
    const ElementType element = problem.operation.precision;
    std::vector<Layout> inputs = problem.inputs;
    for (Layout& input : std::span(inputs).first(3))
        if (input.element != element || !is_aligned(input, head_groups(problem), 8))
            input = Layout::row_major({element, input.shape});
    return inputs;
}

void define_attention(KernelBuilder& builder, const Problem& problem, const std::vector<Layout>& inputs,
                      std::int64_t width) {
    const AttentionSizes sizes(problem);
    const Grouping groups = head_groups(problem);
    builder.include(AttentionParameters{.heads = sizes.heads,
                                        .queries = sizes.queries,
                                        .keys = sizes.keys,
                                        .depth = sizes.depth,
                                        .columns = sizes.columns,
                                        .scale = std::get<Attention>(problem.operation.primitive).scale,
                                        .has_mask = has_mask(problem)});
    for (std::size_t input = 0; const char* name : {"query", "key", "value"}) {
        builder.demand(input, inputs[input]);
        builder.read(name, input, inputs[input], groups);
        ++input;
    }
    if (has_mask(problem)) {
        builder.demand(3, mask_layout(problem));
        builder.read("mask", 3, mask_view(problem), groups);
    }
    builder.epilogue({problem.output.shape, groups}, width);
}

Answer attention_vector(const Problem& problem) {
    if (!problem.device.is_cpu) return Declined{"the device is not a CPU"};
    const AttentionSizes sizes(problem);
    for (const Dimension& size : {sizes.depth, sizes.columns})
        if (!problem.specialize || !size.is_constant() || size.value() > largest_vector_head || size == 0)
            return Declined{"the sizes of a head are no constants up to 256"};
    const std::int64_t lanes = std::clamp<std::int64_t>(problem.device.vector_width, 4, 16);
    const Dimension tiles = sizes.heads * ceil_divide(sizes.queries, lanes);

    const auto plan = [=, &problem] {
        KernelBuilder builder(problem, "attention_vector");
        define_attention(builder, problem, problem.inputs, 1);
        builder.include(VectorParameters{.lanes = lanes});
        KernelPlan result = builder.finish(1, tiles);
        result.operations = sizes.operations();
        return result;
    };
    return std::vector<Offer>{
        {"",
         streaming_seconds(problem, typical(tiles), typical(sizes.keys * sizes.depth) / vector_loads_at_once),
         plan}};
}

Answer attention_tiled(const Problem& problem) {
    const AttentionSizes sizes(problem);
    const DeviceProfile& device = problem.device;
    for (const Dimension& size : {sizes.depth, sizes.columns})
        if (!problem.specialize || !size.is_constant() || size.value() > largest_tiled_head || size == 0 ||
            !is_multiple(size, 4))
            return Declined{"the sizes of a head are no constant multiples of 4 up to 160"};
    std::vector<Layout> inputs = problem.inputs;
    for (Layout& input : std::span(inputs).first(3))
        if (!is_aligned(input, head_groups(problem), 4)) input = Layout::row_major(input.type());

    std::vector<Offer> offers;
    for (const std::int64_t item_rows : {4, 2, 1}) {
        const std::int64_t rows = 16 * item_rows;
        const std::int64_t depth = sizes.depth.value();
        const std::int64_t local_bytes =
            4 * ((depth + tiled_keys + 8) * (rows + 4) +
                 std::max(depth * (tiled_keys + 4), sizes.columns.value() * tiled_keys));
        if (tiled_items > device.max_items || local_bytes > most_local_bytes(device)) continue;
        const Dimension tiles = sizes.heads * ceil_divide(sizes.queries, rows);
        const auto plan = [=, &problem] {
            KernelBuilder builder(problem, "attention_tiled");
            define_attention(builder, problem, inputs, 4);
            builder.include(TiledParameters{.item_rows = item_rows});
            KernelPlan result = builder.finish(tiled_items, tiles, local_bytes);
            result.operations = sizes.operations();
            return result;
        };
        // Counted roughly: reading local memory costs as much as two more rows, and a block waits for two
        // loads.
        const double blocks = typical(ceil_divide(sizes.keys, tiled_keys));
        const double block_operations =
            2.0 * 16 * (item_rows + 2) * tiled_keys * typical(sizes.depth + sizes.columns);
        const double seconds =
            blocks * (groups_per_unit(device, tiles) *
                          seconds_of_operations(device, block_operations * device.compute_units) +
                      2 * device.latency_seconds);
        // A CPU runs a group's items one after another.
        offers.push_back(
            {fmt::format("rows={}", rows), device.is_cpu ? seconds * tiled_items : seconds, plan});
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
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
        define_attention(builder, problem, problem.inputs, width);
        builder.include(PlainParameters{.results = results, .depth_width = depth_width});
        const std::int64_t items = usual_items(problem.device);
        KernelPlan result = builder.finish(items, ceil_divide(parts, items));
        result.operations = sizes.operations();
        return result;
    };
    const double loads = typical(sizes.keys * sizes.depth) / depth_width;
    // On a GPU, each multiply-add also has two loads to issue.
    const double issuing =
        problem.device.is_cpu ? 0 : seconds_of_operations(problem.device, 3 * typical(sizes.operations()));
    return std::vector<Offer>{
        {"", std::max(streaming_seconds(problem, typical(parts), loads), issuing), plan}};
}

}  // namespace clarion
