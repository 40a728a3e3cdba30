#pragma once

#include "compiler/passes/rewriting.hpp"

namespace clarion {

/// What the model does to the product of queries and keys before the softmax.
struct Scores {
    /// A node that masks, scales or converts the scores, and its input that holds them.
    struct Masking {
        const Node* node;
        std::size_t scores;
    };

    Scaled product;
    /// One for each head.
    Result* factors = nullptr;
    std::vector<Masking> maskings;
};

/// Follows a softmax's input back to a matmul. Masking by a selection counts only with `takes_selections`,
/// since a selection stops a NaN among the masked scores, and a sum does not.
std::optional<Scores> match_scores(Result& logits, bool takes_selections);

/// True for a reshape that changes only the axes before the last two.
bool keeps_rows(const Node& reshape);

}  // namespace clarion
