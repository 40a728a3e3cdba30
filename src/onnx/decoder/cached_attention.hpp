#pragma once

#include <clarion/topology.hpp>

namespace clarion::onnx {

/// A decoder's attention to its past and its new tokens, for which a `PagedAttention` can stand in.
struct CachedAttention {
    PagedAttention primitive;
    /// The new tokens' queries, keys and values. Like the result, they are [batch, heads, tokens, width].
    std::vector<Value> heads;
    /// The cosines and sines, if the heads are yet to be rotated.
    std::vector<Value> angles;
    Value result;
    /// What is added to the scores, and the conditions under which they count. Only their values can show
    /// that they are causal, and what the window is.
    std::vector<Value> masks;
};

}  // namespace clarion::onnx
