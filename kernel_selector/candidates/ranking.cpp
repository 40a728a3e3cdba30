// The positions of the largest or smallest elements of a line.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "kernel_selector/candidates/lines.hpp"

#include <cmath>

namespace clarion {
namespace {

struct TopParameters {
    Size count;
    Literal largest;

    static constexpr std::string_view file = "irregular/top_indices.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("LARGEST", self.largest);
    }
};

struct SortParameters {
    Size count;
    Literal largest, is_real, digit_bits;
    Code key_type;

    static constexpr std::string_view file = "irregular/sort.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("LARGEST", self.largest);
        field("IS_REAL", self.is_real);
        field("DIGIT_BITS", self.digit_bits);
        field("KEY_TYPE", self.key_type);
    }
};

struct PartitionParameters {
    Size count, piece, pieces;
    Literal wanted, in_pieces;
    Code combine;

    static constexpr std::string_view file = "irregular/partition.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("PIECE", self.piece);
        field("PIECES", self.pieces);
        field("WANTED", self.wanted);
        field("IN_PIECES", self.in_pieces);
        field("COMBINE", self.combine);
    }
};

Answer offer_top(const Problem& problem, std::int64_t lanes) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const double share = std::ceil(typical(lines.length) / lanes);
    // Each result takes a round, so a count that is not known yet is priced at its worst.
    constexpr double longest_line = 1e6;
    const double rounds = top.count.is_constant()      ? typical(top.count)
                          : lines.length.is_constant() ? typical(lines.length)
                                                       : longest_line;
    const double steps = share + rounds * (std::ceil(share / lanes) + 2 * std::log2(lanes));
    const auto plan = [&problem, &top, lines, lanes] {
        constexpr std::int64_t entry_bytes = 16;
        KernelBuilder builder(problem, "top_indices");
        return lines.finish(builder, problem.output.shape, lanes, lanes > 1 ? lanes * entry_bytes : 0,
                            TopParameters{.count = top.count, .largest = top.largest});
    };
    return std::vector<Offer>{{fmt::format("lanes={}", lanes), lines.shared_seconds(lanes, steps), plan}};
}

Offer offer_partition(const Problem& problem, std::int64_t lanes, bool in_pieces) {
    /// As in the kernel.
    constexpr std::int64_t run = 16;
    /// Each piece adds up the counts of all.
    constexpr std::int64_t most_pieces = 2048;
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    Lines lines(problem, {top.axis});
    lines.scalar = "index_t";
    const Dimension rounds = ceil_divide(lines.length, run * lanes);
    const Dimension piece_rounds = in_pieces ? max(ceil_divide(rounds, most_pieces), 1) : rounds;
    const Dimension pieces = in_pieces ? min(rounds, most_pieces) : 1;

    const auto plan = [=, &problem, &top] {
        KernelBuilder builder(problem, "partition");
        lines.define(builder, problem.output.shape, lanes);
        builder.include("irregular/scan.cl");
        if (in_pieces) {
            builder.share_partials(lines.count * pieces);
            include_tickets(builder);
        }
        builder.include(PartitionParameters{.count = top.count,
                                            .piece = piece_rounds * run * lanes,
                                            .pieces = pieces,
                                            .wanted = top.largest,
                                            .in_pieces = in_pieces,
                                            .combine = "ADD"});
        return builder.finish(lanes, lines.count * (in_pieces ? 2 * pieces : 1),
                              lanes * (largest_scalar_bytes + 2 * run));
    };
    // A line whose length is a symbol may be of any length.
    constexpr double many_rounds = 64;
    const double turns = in_pieces || rounds.is_constant() ? typical(piece_rounds) : many_rounds;
    const double round = 3 + exchange_latencies * std::log2(lanes);
    return {fmt::format("lanes={} pieces={:d}", lanes, in_pieces),
            lines.seconds(lanes, (turns + (in_pieces ? 3 : 0)) * round), plan};
}

}  // namespace

Answer top_plain(const Problem& problem) { return offer_top(problem, 1); }
Answer top_shared(const Problem& problem) { return offer_top(problem, usual_items(problem.device)); }

Answer top_sort(const Problem& problem) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const ElementType element = problem.inputs[0].element;
    const std::int64_t key_bytes = std::max<std::int64_t>(size_of(element), 4);
    // Each lane counts its own digits in local memory.
    const std::int64_t digit_bits = problem.device.is_cpu ? 8 : 4;
    const std::int64_t lane_bytes = 4 * ((1 << digit_bits) + 1);
    std::int64_t lanes =
        problem.device.is_cpu ? 1 : std::min<std::int64_t>(lines.whole_group(lines.length), 512);
    while (lanes > 1 && lanes * lane_bytes > problem.device.local_bytes) lanes /= 2;

    const auto plan = [=, &problem, &top] {
        KernelBuilder builder(problem, "sort");
        builder.share_partials(lines.count * lines.length * (key_bytes / 2 + 2));
        const SortParameters parameters{.count = top.count,
                                        .largest = top.largest,
                                        .is_real = is_real(element),
                                        .digit_bits = digit_bits,
                                        .key_type = key_bytes == 8 ? "ulong" : "uint"};
        lines.define(builder, problem.output.shape, lanes);
        builder.include(parameters);
        return builder.finish(lanes, lines.count, lanes * lane_bytes);
    };
    // A pass reads the keys twice, and sums the counts.
    const double pass = 2 * std::ceil(typical(lines.length) / lanes) + exchange_latencies * (1 << digit_bits);
    return std::vector<Offer>{
        {fmt::format("lanes={}", lanes), lines.seconds(lanes, 8.0 * key_bytes / digit_bits * pass), plan}};
}

Answer partition(const Problem& problem) {
    const Lines lines(problem, {std::get<TopIndices>(problem.operation.primitive).axis});
    constexpr std::int64_t most_lanes = 512;
    const std::int64_t lanes =
        problem.device.is_cpu ? 1 : std::min(lines.whole_group(lines.length), most_lanes);
    std::vector<Offer> offers{offer_partition(problem, lanes, false)};
    if (problem.device.groups_may_wait)
        offers.push_back(offer_partition(problem, usual_items(problem.device), true));
    return offers;
}

}  // namespace clarion
