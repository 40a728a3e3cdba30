#pragma once

// The passes, in the order of the pipeline in compiler.cpp.

#include "compiler/compiler.hpp"

namespace clarion {

struct Compilation {
    const Topology& topology;
    const Target& target;
    const CompileOptions& options;
    Graph graph;
    /// False for a schedule that is made from an outline. That must make do with the weights that the target
    /// holds, and may leave some sizes to the general one.
    bool is_general = true;
    /// True for a general schedule that others will relieve, so that it takes the kernels that build soonest.
    bool is_provisional = false;

    bool is_on(const std::string& optimization) const {
        return !options.disabled_optimizations.contains(optimization);
    }
};

/// Copies the topology with its shapes pinned; under "trim", only what the outputs need.
void build(Compilation& compilation);
/// Spells fully connected layers and biases in simpler primitives, and splits those that take two launches.
void lower(Compilation& compilation);
/// Keeps one of the nodes that do the same to the same inputs.
void merge_duplicates(Compilation& compilation);
/// Moves broadcasts behind the pointwise nodes and constant gathers whose results repeat along an axis.
void sink_broadcasts(Compilation& compilation);
/// Moves all that depends on no input into the preparation program.
void fold_constants(Compilation& compilation);
/// Recognises GELU, SiLU, norms, rotary embeddings and attention as exporters write them.
void raise(Compilation& compilation);
/// Has convolutions, matmuls and pooling read the bytes that their operands are dequantised from.
void fold_quantization(Compilation& compilation);
/// Has matmuls, and the nodes after them, compute only the rows that a later slice keeps.
void hoist_slices(Compilation& compilation);
/// Folds the scale and shift of a normalisation, and on some devices its mean, into the matmuls after it.
void fold_layer_norm(Compilation& compilation);
/// Makes one matmul of several that multiply the same data by constant weights.
void merge_matmuls(Compilation& compilation);
/// Leaves the zeros around an image to the convolution that reads it.
void fold_padding(Compilation& compilation);
/// Folds a constant scale and shift of each channel into the convolution before them.
void fold_batch_norm(Compilation& compilation);
/// Makes one convolution of two large 1 x 1 convolutions whose results are added.
void merge_branches(Compilation& compilation);
/// Spells an attention whose heads are too wide for its kernels as two matmuls and a softmax.
void spell_attention(Compilation& compilation);
/// Has a batched matmul or an attention broadcast the matrices that the model repeats for it.
void broadcast_factors(Compilation& compilation);
/// On a GPU, spells a matmul of few terms and columns as pointwise nodes.
void spell_products(Compilation& compilation);
/// Reshapes filters, heads and depths that are too narrow, too wide or too odd for tensor cores.
void fit_tensor_cores(Compilation& compilation);
/// Has the group or instance normalisation of an image work in any layout, and a large one's on many groups.
void spread_image_norms(Compilation& compilation);
/// Has many groups of a GPU share a long line's reduction, running sum, softmax or ranking.
void spread_lines(Compilation& compilation);
/// Has a transposed convolution of stride 2 store its results in their places.
void fold_phases(Compilation& compilation);
/// Moves pointwise nodes before the permutes, reshapes and concats that part them from their producers.
void hoist_pointwise(Compilation& compilation);
/// Makes one reshape of two in a row or around a permute, since the shape between them may need a copy.
void merge_reshapes(Compilation& compilation);
/// Lets a convolution read the inputs of the upsampling and the concat before it.
void fold_upsampling(Compilation& compilation);
/// Makes a concat a part of each later one that joins the same tensors and more.
void nest_concats(Compilation& compilation);
/// Pads a convolution's channels so that they can be read as whole vectors.
void align_channels(Compilation& compilation);
/// Has matrix-vector products unpack their weights, and normalise or gate their vectors, as they read them.
/// Likewise, sums square their terms.
void fuse_prologues(Compilation& compilation);
/// Turns pointwise nodes and reorders into expressions. Later passes add no primitives but copies.
void form_expressions(Compilation& compilation);
/// Makes pointwise nodes the epilogue of their producer.
void fuse(Compilation& compilation);
/// Has a matmul's epilogue combine the two halves of its columns.
void fuse_gates(Compilation& compilation);
void assign_precision(Compilation& compilation);
/// Chooses the order of each result's axes in memory. Without it, all are row-major.
void choose_layouts(Compilation& compilation);
/// Gives each result its storage; under "views", shared wherever that spares a copy.
void lay_out_memory(Compilation& compilation);
/// Also adds the reorders that kernels demand; under "pack_weights", those of constants run only once.
void select_kernels(Compilation& compilation);
/// Computes each result as late as possible, which shortens lifetimes, unless that costs a launch.
void order_nodes(Compilation& compilation);
/// Has each kernel start where the one before it ended, since that part of its input is still in the cache.
void alternate_directions(Compilation& compilation);

}  // namespace clarion
