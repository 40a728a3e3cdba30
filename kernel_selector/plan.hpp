#pragma once

#include "core/device_profile.hpp"
#include "core/kernel_code.hpp"
#include "core/layout.hpp"
#include "core/operation.hpp"

#include <functional>
#include <span>

namespace clarion {

/// One node, as the selector sees it.
struct Problem {
    Operation operation;
    std::vector<Layout> inputs;
    /// For each input, whether a copy in another layout would be made only once, ahead of all runs.
    std::vector<bool> packable;
    Layout output;
    DeviceProfile device;
    /// Without it, even constant sizes become arguments, so that nodes that run once can share a kernel.
    bool specialize = true;
    /// The outputs after the first. Those of a primitive are row-major, and have no epilogue.
    std::vector<Layout> further_outputs;
    /// The node is so small that it should become a stage of a megakernel.
    bool in_megakernel = false;
    /// The kernel serves only until a better one is built. So it should build soon, and suit other nodes too.
    bool is_provisional = false;
    /// Of joined layers: their own problems, in which each takes the result of the one before as its first
    /// input. `operation` is the first layer's, and `inputs` are all others. The output is the last layer's,
    /// and a further one the first's.
    std::vector<Problem> layers;

    /// Which of `inputs` an input of a layer is.
    std::size_t input_of(std::size_t layer, std::size_t input) const {
        for (const Problem& earlier : std::span(layers).first(layer)) input += earlier.inputs.size() - 1;
        return input;
    }
};

/// The text of a kernel and its calling convention. Nodes whose sources are equal share one build.
struct KernelSource {
    struct Pointer {
        std::string name;
        std::string type;
        bool is_written = false;
    };

    /// The stem of the entry point's name.
    std::string family;
    /// The files' parameters, the tensors' macros and the epilogue; they precede `files`, which are paths
    /// under kernels/.
    std::string definitions;
    std::vector<std::string_view> files;
    /// The entry point takes a buffer and a byte offset for each pointer, then the sizes.
    std::vector<Pointer> pointers;
    std::size_t size_count = 0;

    std::int64_t items = 1;
    std::int64_t local_bytes = 0;
    /// The groups that should fit on a compute unit at once, which limits a kernel's registers; or 0.
    std::int64_t resident_groups = 0;
    /// The size of sub-groups that Intel's compiler must use; or 0.
    std::int64_t sub_group_size = 0;
    bool needs_sm_90a = false;
    /// Its last size, BACKWARD, says whether it takes its tiles from the last to the first.
    bool is_reversible = false;
    /// It calls AWAIT_INPUTS() itself, after work that needs only weights.
    bool awaits_inputs = false;
    /// Text that goes before all else, as it is: the stages of a megakernel.
    std::string preamble;
    /// A user's own kernel, instead of all the text above. It takes its pointers alone, with no offsets.
    std::optional<KernelCode> whole;
};

/// How to run one node: one launch of `tiles` work-groups.
struct KernelPlan {
    /// What a pointer of the source refers to.
    struct Target {
        enum class Kind { input, output, workspace, counters, fault };
        Kind kind = Kind::input;
        /// Which input or output.
        std::size_t index = 0;
    };

    KernelSource source;
    std::vector<Target> targets;
    std::vector<Dimension> sizes;
    Dimension tiles;
    /// The layouts in which the kernel reads its inputs. The compiler reorders any that differ.
    std::vector<Layout> inputs;
    /// Memory for the launch alone, with undefined contents.
    Dimension workspace_bytes;
    /// 32-bit words that are 0 before the first launch, and that nothing else touches.
    std::int64_t counters = 0;
    /// It serves only the sizes for which this is at least 0. Only a problem `in_megakernel` gets such a
    /// limit.
    Dimension headroom;
    /// The arithmetic that the node must do, for profiles.
    Dimension operations;
};

/// One way in which a candidate can run a node. Generating source is put off until an offer is taken.
struct Offer {
    std::string parameters;
    /// An estimate, good for ranking offers for the same node.
    double seconds = 0;
    std::function<KernelPlan()> plan;
    /// However long it is, it gains by being a stage of a megakernel, say by loading weights while it waits.
    bool wants_megakernel = false;
};

/// A candidate's reason for making no offer.
struct Declined {
    std::string reason;
};

using Answer = std::variant<std::vector<Offer>, Declined>;

}  // namespace clarion
