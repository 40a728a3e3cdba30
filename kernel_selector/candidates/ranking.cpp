// The positions of the largest or smallest elements of a line.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "kernel_selector/candidates/lines.hpp"

#include <cmath>

namespace clarion {
namespace {

struct KeysParameters {
    Literal largest, is_real;
    Code key_type;

    static constexpr std::string_view file = "irregular/keys.cl";
    static void fields(auto& self, auto&& field) {
        field("LARGEST", self.largest);
        field("IS_REAL", self.is_real);
        field("KEY_TYPE", self.key_type);
    }
};

struct TopParameters {
    Size count;

    static constexpr std::string_view file = "irregular/top_indices.cl";
    static void fields(auto& self, auto&& field) { field("COUNT", self.count); }
};

struct SelectParameters {
    Size count;
    Literal room;

    static constexpr std::string_view file = "irregular/select.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("ROOM", self.room);
    }
};

struct SortParameters {
    Size count;
    Literal digit_bits;

    static constexpr std::string_view file = "irregular/sort.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("DIGIT_BITS", self.digit_bits);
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

/// How many of a lane's loads are under way together while it searches.
constexpr double loads_at_once = 8;

std::int64_t key_bytes_of(const Problem& problem) {
    return std::max<std::int64_t>(size_of(problem.inputs[0].element), 4);
}

KeysParameters keys_of(const Problem& problem) {
    return {.largest = std::get<TopIndices>(problem.operation.primitive).largest,
            .is_real = is_real(problem.inputs[0].element),
            .key_type = key_bytes_of(problem) == 8 ? "ulong" : "uint"};
}

/// Of a group that takes one line.
Integers group_sizes_for(const Lines& lines) {
    const std::int64_t usual = usual_items(lines.problem.device), whole = lines.whole_group(lines.length);
    return whole > usual ? Integers{usual, whole} : Integers{usual};
}

Offer offer_top(const Problem& problem, std::int64_t lanes) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const double share = std::ceil(typical(lines.length) / lanes);
    // Each result takes a round, so a count that is not known yet is priced at its worst.
    constexpr double longest_line = 1e6;
    const double rounds = top.count.is_constant()      ? typical(top.count)
                          : lines.length.is_constant() ? typical(lines.length)
                                                       : longest_line;
    // A lane on its own reads a GPU's memory out of step with its neighbours.
    const double overlap = lanes > 1 && !problem.device.is_cpu ? loads_at_once : 1;
    const double exchange = std::log2(lanes);
    const double steps =
        share / overlap + exchange + (rounds - 1) * (std::ceil(share / lanes) + 2 * exchange);
    const auto plan = [&problem, &top, lines, lanes] {
        constexpr std::int64_t entry_bytes = 16;
        KernelBuilder builder(problem, "top_indices");
        return lines.finish(builder, problem.output.shape, lanes, lanes > 1 ? lanes * entry_bytes : 0,
                            keys_of(problem), TopParameters{.count = top.count});
    };
    return {fmt::format("lanes={}", lanes), lines.shared_seconds(lanes, steps), plan};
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

Answer top_plain(const Problem& problem) { return std::vector{offer_top(problem, 1)}; }

Answer top_shared(const Problem& problem) {
    const Lines lines(problem, {std::get<TopIndices>(problem.operation.primitive).axis});
    return map(group_sizes_for(lines), [&](std::int64_t lanes) { return offer_top(problem, lanes); });
}

Answer top_select(const Problem& problem) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    if (key_bytes_of(problem) > 4) return Declined{"the elements have more than 32 bits"};
    const Dimension& most = top.count.is_constant() ? top.count : lines.length;
    if (!most.is_constant()) return Declined{"nothing bounds the count"};
    // With some room to spare, two digits usually narrow the entries down enough.
    constexpr std::int64_t least_room = 64, count_bytes = 4 * (256 + 16 + 1);
    const std::int64_t wanted = std::min(most.value() + most.value() / 2,
                                         lines.length.is_constant() ? lines.length.value() : INT64_MAX);
    const auto room = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(wanted, least_room)));
    if (room > (problem.device.local_bytes - count_bytes) / 8)
        return Declined{"the results do not fit in local memory"};

    const auto offer = [&](std::int64_t lanes) {
        const auto plan = [&problem, &top, lines, lanes, room] {
            KernelBuilder builder(problem, "select");
            lines.define(builder, problem.output.shape, lanes);
            builder.include(keys_of(problem));
            builder.include(SelectParameters{.count = top.count, .room = room});
            return builder.finish(lanes, lines.count, 8 * room + count_bytes);
        };
        constexpr double histogram_latencies = 3;
        const double pass = std::ceil(typical(lines.length) / lanes / loads_at_once);
        const double narrowing = typical(lines.length) > room ? 2 * (pass + histogram_latencies) : 0;
        const double sorting =
            std::pow(std::log2(room), 2) / 2 * std::ceil(room / 2.0 / lanes) * exchange_latencies / 2;
        // A CPU's items do not work side by side.
        const double steps = (narrowing + pass + sorting) * (problem.device.is_cpu ? loads_at_once : 1);
        return Offer{fmt::format("lanes={}", lanes), lines.shared_seconds(lanes, steps), plan};
    };
    return map(group_sizes_for(lines), offer);
}

Answer top_sort(const Problem& problem) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const std::int64_t key_bytes = key_bytes_of(problem);
    // Each lane counts its own digits in local memory.
    const std::int64_t digit_bits = problem.device.is_cpu ? 8 : 4;
    const std::int64_t lane_bytes = 4 * ((1 << digit_bits) + 1);
    std::int64_t lanes =
        problem.device.is_cpu ? 1 : std::min<std::int64_t>(lines.whole_group(lines.length), 512);
    while (lanes > 1 && lanes * lane_bytes > problem.device.local_bytes) lanes /= 2;

    const auto plan = [=, &problem, &top] {
        KernelBuilder builder(problem, "sort");
        builder.share_partials(lines.count * lines.length * (key_bytes / 2 + 2));
        lines.define(builder, problem.output.shape, lanes);
        builder.include(keys_of(problem));
        builder.include(SortParameters{.count = top.count, .digit_bits = digit_bits});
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
