#pragma once

// The candidates of the table in selector.cpp.

#include "kernel_selector/cost_model.hpp"
#include "kernel_selector/kernel_builder.hpp"
#include "kernel_selector/occupancy.hpp"

namespace clarion {

Answer pointwise(const Problem& problem);
Answer indexing(const Problem& problem);
Answer reduce_plain(const Problem& problem);
Answer reduce_shared(const Problem& problem);
Answer rows_plain(const Problem& problem);
Answer rows_shared(const Problem& problem);
Answer pooling(const Problem& problem);
Answer depthwise(const Problem& problem);
Answer separable(const Problem& problem);
Answer contraction_plain(const Problem& problem);
Answer contraction_tiled(const Problem& problem);
Answer contraction_vector(const Problem& problem);
Answer contraction_vnni(const Problem& problem);
Answer contraction_mma_sync(const Problem& problem);
Answer contraction_wgmma(const Problem& problem);
Answer contraction_emulated(const Problem& problem);
Answer contraction_persistent(const Problem& problem);
Answer contraction_halo(const Problem& problem);
Answer contraction_pair(const Problem& problem);
Answer contraction_matrix_unit(const Problem& problem);
Answer custom(const Problem& problem);
Answer attention_plain(const Problem& problem);
Answer attention_tiled(const Problem& problem);
Answer attention_vector(const Problem& problem);
Answer attention_mma_sync(const Problem& problem);
Answer attention_wgmma(const Problem& problem);
Answer attention_persistent(const Problem& problem);
Answer attention_matrix_unit(const Problem& problem);
Answer reduce_exact(const Problem& problem);
Answer reduce_exact_shared(const Problem& problem);
Answer mask_map(const Problem& problem);
Answer cumulate(const Problem& problem);
Answer cumulate_shared(const Problem& problem);
Answer top_plain(const Problem& problem);
Answer top_shared(const Problem& problem);
Answer top_select(const Problem& problem);
Answer top_sort(const Problem& problem);
Answer partition(const Problem& problem);
Answer scatter(const Problem& problem);
Answer scatter_line(const Problem& problem);
Answer scatter_pieces(const Problem& problem);
Answer scatter_bins(const Problem& problem);
Answer recurrent(const Problem& problem);
Answer recurrent_teams(const Problem& problem);
Answer recurrent_mma_sync(const Problem& problem);
Answer recurrent_ring(const Problem& problem);
Answer suppress(const Problem& problem);
Answer dequantize(const Problem& problem);
Answer matvec_portable(const Problem& problem);
Answer matvec_mma_sync(const Problem& problem);
Answer paged_append(const Problem& problem);
Answer paged_plain(const Problem& problem);
Answer paged_mma_sync(const Problem& problem);
Answer sample(const Problem& problem);

/// So many products of bytes have a sum that f32 holds exactly.
constexpr std::int64_t exact_byte_products = 256;

/// The axes and the epsilon of either kind of norm.
std::optional<Normalize> norm_of(const Problem& problem);

}  // namespace clarion
