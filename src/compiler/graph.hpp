#pragma once

#include "kernel_selector/plan.hpp"

#include <clarion/program.hpp>

#include <list>

namespace clarion {

struct Node;

/// One output of a node.
struct Result {
    Node* producer = nullptr;
    /// Its type from the start, and its strides once memory is laid out.
    Layout layout;
    /// One entry for each use as an input.
    std::vector<Node*> users;
    /// How many of the graph's outputs this is.
    std::size_t output_uses = 0;
    /// An index into `Graph::storage`, once memory is laid out. Views share their input's.
    std::optional<std::size_t> storage;
    /// Of a constant: equal for two, in any graphs, only if they hold the same values in the same element
    /// type.
    std::string recipe;

    TensorType type() const { return layout.type(); }
    const Shape& shape() const { return layout.shape; }
    std::int64_t rank() const { return layout.shape.size(); }
    bool is_constant() const;
    /// The one node that reads this, however often, unless the caller reads it too.
    Node* sole_user() const;
};

/// What kernel selection made of a node.
struct SelectedKernel {
    std::shared_ptr<const Problem> problem;
    KernelPlan plan;
    NodeInfo info;
};

struct Node {
    /// Unique in its graph, and the same in each compilation.
    std::size_t id = 0;
    std::string name;
    /// The names of the other nodes of the topology whose work this one has taken over.
    std::vector<std::string> absorbed;
    Operation operation;
    /// See `Problem::layers`.
    std::vector<Problem> layers;
    std::vector<Result*> inputs;
    /// Never resized.
    std::vector<Result> outputs;
    /// A constant node runs once, in the preparation program.
    bool is_constant = false;
    /// The axes of the output from outermost to innermost in memory, where that is not the compiler's choice.
    Integers required_order;
    /// Inputs, constants, views and concatenations have none.
    std::optional<SelectedKernel> kernel;

    Result& output() { return outputs.front(); }
    const Result& output() const { return outputs.front(); }
    template <typename Kind>
    const Kind* as() const {
        return std::get_if<Kind>(&operation.primitive);
    }
    template <typename... Kinds>
    bool is() const {
        return (std::holds_alternative<Kinds>(operation.primitive) || ...);
    }
    bool is_view() const { return is<Reshape, Permute, Slice, Broadcast>(); }
    /// Notes that this node now does the work of `other` too.
    void absorb_name(const Node& other);
};

/// A topology on its way to becoming a program. Passes change it through these functions, which keep the
/// lists of users right and each node after those that it reads.
class Graph {
public:
    struct Output {
        Port port;
        Result* result = nullptr;
    };

    /// In processing order.
    std::list<Node> nodes;
    /// The results of the input nodes, which are never removed.
    std::vector<Result*> inputs;
    std::vector<Output> outputs;
    Guards guards;
    /// The size in bytes of each piece of memory that results lie in.
    std::vector<Dimension> storage;
    /// Whether a new node whose inputs are all constant is constant itself.
    bool folds_constants = false;

    /// A copy with values for symbols, of a graph whose layouts are yet to be chosen.
    Graph substitute(const Bindings& bindings) const;

    /// Adds a node before `next`, or at the end, and checks it by the shape rules.
    Node& add(const Node* next, std::string name, Primitive primitive, std::vector<Result*> sources);
    /// Adds a node whose types are known.
    Node& add(const Node* next, std::string name, Operation operation, std::vector<Result*> sources,
              const std::vector<TensorType>& types);
    /// Adds a pointwise node that copies `source` into an element type.
    Node& add_copy(const Node* next, Result& source, ElementType element);

    // These three remove the nodes that lose their last use.
    void set_inputs(Node& node, std::vector<Result*> sources);
    void set_input(Node& node, std::size_t index, Result& source);
    void set_output(std::size_t index, Result& result);
    /// Moves all uses of a node's output to `replacement`, whose producer takes over the name.
    void replace(Node& node, Result& replacement);

    /// Calls `action` for each node in order. It may remove its node and earlier ones, and add before it.
    void for_each(const std::function<void(Node&)>& action);
    void move_to_end(const Node& node);

    /// True if the node's result depends on neither an input nor a symbol.
    static bool could_be_constant(const Node& node);
    /// Gives a result memory of its own.
    void allocate(Result& result, const Layout& dense);

private:
    void remove_if_unused(Node& node);

    /// By id.
    std::vector<std::list<Node>::iterator> positions_;
};

}  // namespace clarion
