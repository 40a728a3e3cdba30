#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// Every tensor of an attention is indexed by (head, row, column), all leading axes making the head.
Grouping head_groups(const Problem& problem);

inline bool has_mask(const Problem& problem) { return problem.operation.arity >= 4; }
inline bool has_mask_map(const Problem& problem) { return problem.operation.arity == 5; }

/// The mask, broadcast to the scores.
Layout mask_view(const Problem& problem);

/// The inputs, with queries, keys and values in the operation's precision and in aligned runs of 8.
std::vector<Layout> inputs_for_fragments(const Problem& problem);

struct AttentionSizes {
    explicit AttentionSizes(const Problem& problem);

    Dimension operations() const { return 2 * heads * queries * keys * (depth + columns); }

    Dimension heads;
    Dimension queries;
    Dimension keys;
    Dimension depth;
    Dimension columns;
};

/// Defines the sizes, the inputs in the given layouts, and the epilogue.
void define_attention(KernelBuilder& builder, const Problem& problem, const std::vector<Layout>& inputs,
                      std::int64_t width);

}  // namespace clarion
