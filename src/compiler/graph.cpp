#include "compiler/graph.hpp"

#include "compiler/dependencies.hpp"
#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

#include <utility>

namespace clarion {
namespace {

bool is_unused(const Node& node) {
    return !node.is<Input>() && std::ranges::all_of(node.outputs, [](const Result& result) {
        return result.users.empty() && result.output_uses == 0;
    });
}

/// Weights that were quantised to save memory are widened in each run, into the arena.
bool widens_quantized_weights(const Node& node) {
    constexpr std::int64_t fewest_elements = 4096;
    if (!node.is<Reorder>()) return node.is<Dequantize>();
    const Layout& input = node.inputs[0]->layout;
    return is_byte(input.element) && size_of(node.output().layout.element) > 1 &&
           (element_count(input.shape) - fewest_elements).is_non_negative();
}

void drop_use(Result& result, const Node& user) {
    result.users.erase(std::ranges::find(result.users, &user));
}

}  // namespace

bool Result::is_constant() const { return producer->is_constant; }

Node* Result::sole_user() const {
    const auto is_first = [&](const Node* user) { return user == users.front(); };
    return output_uses == 0 && !users.empty() && std::ranges::all_of(users, is_first) ? users.front()
                                                                                      : nullptr;
}

void Node::absorb_name(const Node& other) {
    std::vector<std::string> names = other.absorbed;
    names.push_back(other.name);
    std::erase_if(names, [&](const std::string& each) { return each == name || contains(absorbed, each); });
    absorbed.insert(absorbed.begin(), names.begin(), names.end());
}

Graph Graph::substitute(const Bindings& bindings) const {
    Graph copy = *this;
    for (auto node = copy.nodes.begin(); node != copy.nodes.end(); ++node) copy.positions_[node->id] = node;
    const auto redirect = [&](Result*& result) {
        result = &copy.positions_[result->producer->id]->outputs[result - result->producer->outputs.data()];
    };
    for (Node& node : copy.nodes) {
        clarion::substitute(node.operation.primitive, bindings);
        std::ranges::for_each(node.inputs, redirect);
        for (Result& result : node.outputs) {
            result.producer = &node;
            result.layout =
                Layout::row_major({result.layout.element, clarion::substitute(result.shape(), bindings)});
            for (Node*& user : result.users) user = &*copy.positions_[user->id];
        }
    }
    std::ranges::for_each(copy.inputs, redirect);
    for (Output& output : copy.outputs) {
        redirect(output.result);
        output.port.type.shape = output.result->shape();
    }
    for (Guard& guard : copy.guards.open) guard.margin = guard.margin.substitute(bindings);
    return copy;
}

Node& Graph::add(const Node* next, std::string name, Primitive primitive, std::vector<Result*> sources) {
    const std::size_t known_guards = guards.open.size();
    const std::vector<TensorType> types = at_node(
        name, [&] { return infer_types(primitive, map(sources, std::mem_fn(&Result::type)), guards); });
    for (Guard& guard : std::span(guards.open).subspan(known_guards))
        guard.message = Error(ErrorCode::invalid_argument, guard.message, name).what();
    Operation operation{.primitive = std::move(primitive),
                        .arity = sources.size(),
                        .epilogue = {Term{.element = types.front().element}}};
    return add(next, std::move(name), std::move(operation), std::move(sources), types);
}

Node& Graph::add(const Node* next, std::string name, Operation operation, std::vector<Result*> sources,
                 const std::vector<TensorType>& types) {
    Node created{.id = positions_.size(), .name = std::move(name), .operation = std::move(operation)};
    Node& node =
        *positions_.emplace_back(nodes.insert(next ? positions_[next->id] : nodes.end(), std::move(created)));
    for (const TensorType& type : types) node.outputs.push_back({&node, Layout::row_major(type)});
    set_inputs(node, std::move(sources));
    node.is_constant = node.is<Constant>() || (folds_constants && could_be_constant(node));
    return node;
}

Node& Graph::add_copy(const Node* next, Result& source, ElementType element) {
    Node& copy = add(next, source.producer->name + "/reorder", copy_of(source.layout.element), {&source},
                     {{element, source.shape()}});
    copy.output().recipe = source.recipe;
    return copy;
}

void Graph::set_inputs(Node& node, std::vector<Result*> sources) {
    for (Result* source : sources) source->users.push_back(&node);
    node.inputs.swap(sources);
    for (Result* former : sources) {
        drop_use(*former, node);
        remove_if_unused(*former->producer);
    }
}

void Graph::set_input(Node& node, std::size_t index, Result& source) {
    source.users.push_back(&node);
    Result& former = *std::exchange(node.inputs[index], &source);
    drop_use(former, node);
    remove_if_unused(*former.producer);
}

void Graph::set_output(std::size_t index, Result& result) {
    ++result.output_uses;
    if (Result* former = std::exchange(outputs[index].result, &result)) {
        --former->output_uses;
        remove_if_unused(*former->producer);
    }
}

void Graph::replace(Node& node, Result& replacement) {
    Result& former = node.output();
    replacement.producer->absorb_name(node);
    for (Node* user : std::exchange(former.users, {})) {
        *std::ranges::find(user->inputs, &former) = &replacement;
        replacement.users.push_back(user);
    }
    for (Output& output : outputs)
        if (output.result == &former) output.result = &replacement;
    replacement.output_uses += std::exchange(former.output_uses, 0);
    remove_if_unused(node);
}

void Graph::for_each(const std::function<void(Node&)>& action) {
    for (auto next = nodes.begin(); next != nodes.end();) action(*next++);
}

void Graph::move_to_end(const Node& node) { nodes.splice(nodes.end(), nodes, positions_[node.id]); }

bool Graph::could_be_constant(const Node& node) {
    if (node.inputs.empty() && !node.is<Constant, Range>()) return false;
    if (widens_quantized_weights(node)) return false;
    return symbols_of(node.operation.primitive).empty() &&
           std::ranges::all_of(node.inputs, &Result::is_constant);
}

void Graph::allocate(Result& result, const Layout& dense) {
    result.layout = dense;
    result.storage = storage.size();
    storage.push_back(dense.bytes());
}

void Graph::remove_if_unused(Node& node) {
    if (!is_unused(node)) return;
    for (std::vector<Node*> unused{&node}; !unused.empty();) {
        const Node* last = unused.back();
        unused.pop_back();
        for (Result* input : last->inputs) {
            drop_use(*input, *last);
            if (is_unused(*input->producer)) unused.push_back(input->producer);
        }
        nodes.erase(positions_[last->id]);
    }
}

}  // namespace clarion
