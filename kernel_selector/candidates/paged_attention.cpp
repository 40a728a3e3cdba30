// Attention over a paged KV cache.

#include "core/decoding.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/warp_halves.hpp"

#include <numeric>

namespace clarion {
namespace {

struct PagedParameters {
    Size sequences, tokens, pages, most_pages;
    Literal page_size, heads, key_heads, head_width, pairs, angles, is_interleaved, window;
    Number scale, cap;

    static constexpr std::string_view file = "paged/paged.cl";
    static void fields(auto& self, auto&& field) {
        field("SEQUENCES", self.sequences);
        field("TOKENS", self.tokens);
        field("PAGES", self.pages);
        field("MOST_PAGES", self.most_pages);
        field("PAGE_SIZE", self.page_size);
        field("HEADS", self.heads);
        field("KEY_HEADS", self.key_heads);
        field("HEAD_WIDTH", self.head_width);
        field("PAIRS", self.pairs);
        field("ANGLES", self.angles);
        field("IS_INTERLEAVED", self.is_interleaved);
        field("WINDOW", self.window);
        field("SCALE", self.scale);
        field("CAP", self.cap);
    }
};

struct PlainParameters {
    Literal run, appends;

    static constexpr std::string_view file = "paged/plain.cl";
    static void fields(auto& self, auto&& field) {
        field("RUN", self.run);
        field("APPENDS", self.appends);
    }
};

struct MmaSyncParameters {
    Literal row_warps, stages, splits, appends;

    static constexpr std::string_view file = "paged/mma_sync.cl";
    static void fields(auto& self, auto&& field) {
        field("ROW_WARPS", self.row_warps);
        field("STAGES", self.stages);
        field("SPLITS", self.splits);
        field("APPENDS", self.appends);
    }
};

struct Paged {
    explicit Paged(const Problem& given)
        : problem(given),
          sequences(given.output.shape[0]),
          tokens(given.output.shape[1]),
          heads(given.inputs[paged::query].shape[2].value()),
          key_heads(given.inputs[paged::cache].shape[1].value()),
          page_size(given.inputs[paged::cache].shape[3].value()),
          width(given.output.shape[3].value()),
          appends(given.operation.cache_work != CacheWork::attend) {}

    void define(KernelBuilder& builder, std::int64_t result_width) const {
        const Grouping groups{{0, 1}, {2}, {3}};
        for (std::size_t input = paged::query; const char* name : {"query", "key", "value"}) {
            builder.read(name, input, problem.inputs[input], groups);
            ++input;
        }
        // These three are inputs of the program, and so row-major.
        if (appends)
            builder.update("cache", paged::cache);
        else
            builder.read("cache", paged::cache);
        builder.read("lengths", paged::lengths);
        builder.read("table", paged::table);
        Shape angles{0, 0};
        if (problem.operation.arity > paged::cosines) {
            builder.read("cosines", paged::cosines, problem.inputs[paged::cosines], {{0}, {1}});
            builder.read("sines", paged::sines, problem.inputs[paged::sines], {{0}, {1}});
            angles = problem.inputs[paged::cosines].shape;
        }
        const auto& attention = std::get<PagedAttention>(problem.operation.primitive);
        builder.include(PagedParameters{.sequences = sequences,
                                        .tokens = tokens,
                                        .pages = problem.inputs[paged::cache].shape[0],
                                        .most_pages = problem.inputs[paged::table].shape[1],
                                        .page_size = page_size,
                                        .heads = heads,
                                        .key_heads = key_heads,
                                        .head_width = width,
                                        .pairs = angles[1].value(),
                                        .angles = angles[0].value(),
                                        .is_interleaved = attention.interleaved,
                                        .window = attention.window,
                                        .scale = attention.scale,
                                        .cap = attention.cap});
        builder.epilogue({problem.output.shape, groups}, result_width);
    }

    /// The length of the past is data, so an estimate counts only the new tokens and a few dependent loads.
    double seconds(double latencies) const {
        return seconds_of_bytes(problem.device, 2 * typical(byte_count(problem.output.type()))) +
               latencies * problem.device.latency_seconds;
    }

    const Problem& problem;
    Dimension sequences;
    Dimension tokens;
    std::int64_t heads;
    std::int64_t key_heads;
    std::int64_t page_size;
    std::int64_t width;
    bool appends;
};

constexpr std::int64_t block_keys = 64;
constexpr std::int64_t band_rows = 16;
/// With more, the last group would spend longer on joining them than it spares.
constexpr std::int64_t most_splits = 36;

}  // namespace

Answer paged_append(const Problem& problem) {
    const Paged paged(problem);
    const auto plan = [paged] {
        const std::int64_t items = usual_items(paged.problem.device);
        KernelBuilder builder(paged.problem, "paged_append");
        paged.define(builder, 1);
        builder.include("paged/append.cl");
        return builder.finish(items, ceil_divide(element_count(paged.problem.output.shape), items));
    };
    return std::vector<Offer>{{"", paged.seconds(3), plan}};
}

Answer paged_plain(const Problem& problem) {
    const Paged paged(problem);
    const std::int64_t local_bytes = (2 * paged.width + std::max(paged.page_size, paged.width)) * 4;
    if (local_bytes > problem.device.local_bytes)
        return Declined{"a head and a page do not fit in local memory"};
    const auto plan = [paged, local_bytes] {
        const DeviceProfile& device = paged.problem.device;
        const std::int64_t run = std::gcd<std::int64_t>(paged.width, device.is_cpu ? 16 : 8);
        KernelBuilder builder(paged.problem, "paged_plain");
        paged.define(builder, device.is_cpu ? run : 1);
        builder.include(PlainParameters{.run = run, .appends = paged.appends});
        return builder.finish(device.is_cpu ? 1 : usual_items(device),
                              paged.sequences * paged.tokens * paged.heads, local_bytes);
    };
    return std::vector<Offer>{{"", paged.seconds(40), plan}};
}

Answer paged_mma_sync(const Problem& problem) {
    const Paged paged(problem);
    const DeviceProfile& device = problem.device;
    const ElementType element = problem.inputs[paged::cache].element;
    const std::int64_t group_heads = paged.heads / paged.key_heads;
    if (!has_warp_halves(device)) return Declined{"the device has no mma.sync"};
    if (!is_half(element) || problem.operation.precision == ElementType::f32)
        return Declined{"the cache or the precision is f32"};
    if (paged.width % 16 != 0 || paged.width > megakernel_items)
        return Declined{"a head is no multiple of 16 up to 128"};
    if (paged.page_size % block_keys != 0) return Declined{"a page is no multiple of 64"};
    if (paged.appends && group_heads > 4 * band_rows) return Declined{"more than 64 heads share their keys"};

    const std::int64_t row_warps = paged.appends && group_heads <= band_rows ? 1 : 4;
    const std::int64_t line_bytes = 2 * paged.width + 16;
    const std::int64_t query_bytes = row_warps * band_rows * line_bytes;
    const std::int64_t stage_bytes = 2 * block_keys * line_bytes;
    const std::int64_t budget = streaming_local_bytes(device, paged.sequences * paged.tokens);
    const std::int64_t stages = std::min<std::int64_t>((budget - query_bytes) / stage_bytes, 2);
    if (stages < 1) return Declined{"a block of keys does not fit in local memory"};
    const Dimension tiles =
        paged.sequences * paged.key_heads * ceil_divide(paged.tokens * group_heads, row_warps * band_rows);
    const std::int64_t splits =
        paged.appends && tiles.is_constant()
            ? std::clamp<std::int64_t>(2 * device.compute_units / tiles.value(), 1, most_splits)
            : 1;

    const auto plan = [=] {
        KernelBuilder builder(paged.problem, "paged_mma_sync");
        paged.define(builder, 4);
        if (splits > 1) {
            builder.share_partials(paged.sequences * paged.heads * splits * (paged.width + 4));
            builder.keep_counters(tiles.value());
        }
        include_warp_halves(builder, element);
        builder.include(MmaSyncParameters{
            .row_warps = row_warps, .stages = stages, .splits = splits, .appends = paged.appends});
        KernelPlan result =
            builder.finish(megakernel_items, tiles * splits, query_bytes + stages * stage_bytes);
        result.source.awaits_inputs = true;
        return result;
    };
    return std::vector<Offer>{{fmt::format("splits={}", splits), paged.seconds(10), plan}};
}

}  // namespace clarion
