#pragma once

// What the rules, the passes and the kernels of language models agree on.

#include <cstdint>

namespace clarion {

/// The inputs of `PagedAttention`.
namespace paged {
enum : std::size_t { query, key, value, cache, lengths, table, cosines, sines };
}

/// The compiler gives `Sample` a third input, the largest logit of each block of so many.
constexpr std::int64_t sample_block = 64;

/// A prompt is read in chunks of so many tokens, which bounds the memory for that. Kernels are chosen for a
/// whole chunk wherever this symbol counts them.
constexpr std::int64_t chunk_tokens = 512;
constexpr const char* chunk_symbol = "chunk#tokens";

/// A product of up to so many rows is bound by reading its weights, and counts as matrix times vector.
constexpr std::int64_t most_matvec_rows = 8;
/// The matrix-vector kernels read weights in runs of so many.
constexpr std::int64_t matvec_run = 16;

}  // namespace clarion
