#include "kernel_selector/selector.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <array>

namespace clarion {
namespace {

template <typename... Kinds>
bool is(const Problem& problem) {
    return problem.layers.empty() && (std::holds_alternative<Kinds>(problem.operation.primitive) || ...);
}

bool joins_convolutions(const Problem& problem) {
    return !problem.layers.empty() && std::ranges::all_of(problem.layers, is<Convolution>);
}

bool convolves_and_may_pool(const Problem& problem) {
    return is<Convolution>(problem) || (problem.layers.size() == 2 && is<Pooling>(problem.layers[1]));
}

bool indexes(const Problem& problem) {
    return is<Pad, Gather, Range, Resample, GridSample, RoiAlign, RoiPool, WideMatMul, Bitcast>(problem);
}

bool maps_mask(const Problem& problem) { return problem.operation.maps_mask; }

template <bool Floats>
bool reduces(const Problem& problem) {
    return is<Reduce>(problem) && !maps_mask(problem) && is_float(problem.inputs[0].element) == Floats;
}

template <bool Flags>
bool ranks(const Problem& problem) {
    return is<TopIndices>(problem) && (problem.inputs[0].element == ElementType::boolean) == Flags;
}

template <bool Replaces>
bool scatters(const Problem& problem) {
    return is<Scatter>(problem) &&
           (std::get<Scatter>(problem.operation.primitive).mode == ScatterMode::replace) == Replaces;
}

template <bool Attends>
bool uses_cache(const Problem& problem) {
    return is<PagedAttention>(problem) && (problem.operation.cache_work != CacheWork::append) == Attends;
}

bool rewrites_rows(const Problem& problem) { return is<Softmax, Normalize, RmsNormalize>(problem); }

bool sums_bytes(const Problem& problem) {
    return is<Convolution, WideMatMul>(problem) && problem.operation.precision == ElementType::i32 &&
           is_byte(problem.inputs[0].element) && is_byte(problem.inputs[1].element);
}

/// Without a prologue.
bool contracts(const Problem& problem) {
    return (is<Convolution, MatMul>(problem) && !problem.operation.prologue) || sums_bytes(problem);
}

/// Or with a layer norm as its prologue.
bool contracts_or_norms(const Problem& problem) {
    return contracts(problem) || (is<MatMul>(problem) && problem.operation.has_layer_norm());
}

/// Or with a norm as its second layer.
bool contracts_and_may_norm(const Problem& problem) {
    if (problem.layers.empty()) return contracts(problem);
    return is<MatMul>(problem.layers[0]) && contracts(problem.layers[0]) && norm_of(problem.layers[1]);
}

enum class Role {
    regular,
    fallback,   ///< On a device with matrix instructions it comes after the others, whatever its estimate.
    emulation,  ///< For tests, and never chosen unless it is forced.
};

struct Candidate {
    std::string_view name;
    bool (*serves)(const Problem&);
    Answer (*answer)(const Problem&);
    Role role = Role::regular;
};

// clang-format off
constexpr auto candidates = std::to_array<Candidate>({
    {"pointwise",               is<Pointwise>,           pointwise},
    {"indexing",                indexes,                 indexing},
    {"reduce_plain",            reduces<true>,           reduce_plain},
    {"reduce_shared",           reduces<true>,           reduce_shared},
    {"reduce_exact",            reduces<false>,          reduce_exact},
    {"reduce_exact_shared",     reduces<false>,          reduce_exact_shared},
    {"rows_plain",              rewrites_rows,           rows_plain},
    {"rows_shared",             rewrites_rows,           rows_shared},
    {"pooling",                 is<Pooling>,             pooling},
    {"depthwise",               is<Convolution>,         depthwise},
    {"separable",               joins_convolutions,      separable},
    {"contraction_plain",       contracts,               contraction_plain, Role::fallback},
    {"contraction_tiled",       contracts,               contraction_tiled, Role::fallback},
    {"contraction_vector",      contracts,               contraction_vector},
    {"contraction_vnni",        sums_bytes,              contraction_vnni},
    {"contraction_mma_sync",    contracts_or_norms,      contraction_mma_sync},
    {"contraction_wgmma",       contracts_or_norms,      contraction_wgmma},
    {"contraction_emulated",    contracts_or_norms,      contraction_emulated, Role::emulation},
    {"contraction_persistent",  contracts_and_may_norm,  contraction_persistent},
    {"contraction_halo",        convolves_and_may_pool,  contraction_halo},
    {"contraction_pair",        joins_convolutions,      contraction_pair},
    {"contraction_matrix_unit", contracts,               contraction_matrix_unit},
    {"attention_plain",         is<Attention>,           attention_plain, Role::fallback},
    {"attention_tiled",         is<Attention>,           attention_tiled, Role::fallback},
    {"attention_vector",        is<Attention>,           attention_vector},
    {"attention_mma_sync",      is<Attention>,           attention_mma_sync},
    {"attention_wgmma",         is<Attention>,           attention_wgmma},
    {"attention_persistent",    is<Attention>,           attention_persistent},
    {"attention_matrix_unit",   is<Attention>,           attention_matrix_unit},
    {"mask_map",                maps_mask,               mask_map},
    {"cumulate",                is<Cumulate>,            cumulate},
    {"cumulate_shared",         is<Cumulate>,            cumulate_shared},
    {"top_plain",               ranks<false>,            top_plain},
    {"top_shared",              ranks<false>,            top_shared},
    {"top_select",              ranks<false>,            top_select},
    {"top_sort",                ranks<false>,            top_sort},
    {"partition",               ranks<true>,             partition},
    {"scatter_last",            scatters<true>,          scatter_line},
    {"scatter_shared",          scatters<false>,         scatter_line},
    {"scatter_pieces",          is<Scatter>,             scatter_pieces},
    {"scatter_bins",            is<Scatter>,             scatter_bins},
    {"scatter",                 is<Scatter>,             scatter},
    {"recurrent",               is<Recurrent>,           recurrent},
    {"recurrent_teams",         is<Recurrent>,           recurrent_teams},
    {"recurrent_mma_sync",      is<Recurrent>,           recurrent_mma_sync},
    {"recurrent_ring",          is<Recurrent>,           recurrent_ring},
    {"suppress",                is<Suppress>,            suppress},
    {"dequantize",              is<Dequantize>,          dequantize},
    {"matvec_portable",         is<MatMul>,              matvec_portable, Role::fallback},
    {"matvec_mma_sync",         is<MatMul>,              matvec_mma_sync},
    {"paged_append",            uses_cache<false>,       paged_append},
    {"paged_plain",             uses_cache<true>,        paged_plain, Role::fallback},
    {"paged_mma_sync",          uses_cache<true>,        paged_mma_sync},
    {"sample",                  is<Sample>,              sample},
    {"custom",                  is<CustomKernel>,        custom},
});
// clang-format on

bool needs_f64(const Problem& problem) {
    const auto is_f64 = [](const auto& holder) { return holder.element == ElementType::f64; };
    return std::ranges::any_of(problem.inputs, is_f64) ||
           std::ranges::any_of(problem.operation.epilogue, is_f64);
}

bool is_fallback(const KernelOffer& offer) {
    return std::ranges::find(candidates, offer.kernel, &Candidate::name)->role == Role::fallback;
}

void put_forced_first(std::vector<KernelOffer>& offers, const std::vector<std::string>& forced) {
    for (const std::string& name : forced) {
        const auto matches = [&](const KernelOffer& offer) {
            return names_offer(name, offer.kernel, offer.offer.parameters);
        };
        if (std::ranges::stable_partition(offers, matches).begin() != offers.begin()) return;
    }
}

}  // namespace

std::string KernelOffer::label() const { return fmt::format("{} {}", kernel, offer.parameters); }

bool names_offer(std::string_view name, std::string_view kernel, std::string_view parameters) {
    return name == kernel || name == fmt::format("{} {}", kernel, parameters);
}

Selection select_kernel(const Problem& problem, const std::vector<std::string>& forced) {
    if (!problem.device.has_f64 && needs_f64(problem))
        fail(ErrorCode::unsupported, "the device cannot compute with f64");
    Selection selection;
    for (const Candidate& candidate : candidates) {
        const auto names_it = [&](const std::string& name) { return name.starts_with(candidate.name); };
        if (!candidate.serves(problem)) continue;
        if (candidate.role == Role::emulation && std::ranges::none_of(forced, names_it)) continue;
        Answer answer = contains(problem.device.refused_kernels, candidate.name)
                            ? Declined{"the driver refused it"}
                            : candidate.answer(problem);
        if (const auto* declined = std::get_if<Declined>(&answer))
            selection.declined.emplace(candidate.name, declined->reason);
        else
            for (Offer& offer : std::get<0>(answer))
                selection.offers.push_back({candidate.name, std::move(offer)});
    }
    if (selection.offers.empty())
        fail(ErrorCode::unsupported, "no kernel runs this {}: {}", name_of(problem.operation.primitive),
             join(map(selection.declined, [](auto& entry) { return entry.first + ": " + entry.second; }),
                  "; "));

    std::ranges::stable_sort(selection.offers, {},
                             [](const KernelOffer& offer) { return offer.offer.seconds; });
    if (!problem.device.matrix_instructions.empty())
        std::ranges::stable_partition(selection.offers, std::not_fn(is_fallback));
    put_forced_first(selection.offers, forced);
    const KernelOffer& taken = selection.offers.front();
    for (const auto& [kernel, offer] : selection.offers) {
        if (kernel != taken.kernel && !selection.declined.contains(std::string(kernel)))
            selection.declined.emplace(kernel, fmt::format("estimated at {:.1f} us against {:.1f} us",
                                                           offer.seconds * 1e6, taken.offer.seconds * 1e6));
    }
    return selection;
}

std::vector<std::string> candidate_names() {
    return map(candidates, [](const Candidate& candidate) { return std::string(candidate.name); });
}

}  // namespace clarion
