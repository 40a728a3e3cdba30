#include "onnx/order.hpp"

namespace clarion::onnx {
namespace {

std::set<std::string> names_captured_by(const Graph& graph) {
    std::set<std::string> names(graph.outputs.begin(), graph.outputs.end());
    for (const Node& node : graph.nodes) names.merge(names_read_by(node));
    for (const Node& node : graph.nodes)
        for (const std::string& output : node.outputs) names.erase(output);
    for (const Source& source : graph.sources) names.erase(source.name);
    for (const std::string& parameter : graph.parameters) names.erase(parameter);
    return names;
}

}  // namespace

std::set<std::string> names_read_by(const Node& node) {
    std::set<std::string> names(node.inputs.begin(), node.inputs.end());
    for (const auto& attribute : node.attributes)
        if (const auto* const graph = std::get_if<Subgraph>(&attribute.second))
            names.merge(names_captured_by(**graph));
    names.erase("");
    return names;
}

Integers execution_order(const std::vector<Node>& nodes) {
    std::map<std::string, std::size_t> producers;
    for (std::size_t node = 0; node < nodes.size(); ++node)
        for (const std::string& output : nodes[node].outputs) producers.emplace(output, node);

    std::vector<Integers> users(nodes.size());
    std::vector<std::size_t> awaited(nodes.size());
    std::set<std::int64_t> ready;
    for (std::int64_t node = 0; node < std::ssize(nodes); ++node) {
        for (const std::string& name : names_read_by(nodes[node])) {
            if (!producers.contains(name)) continue;
            users[producers.at(name)].push_back(node);
            ++awaited[node];
        }
        if (awaited[node] == 0) ready.insert(node);
    }

    Integers order;
    while (!ready.empty()) {
        order.push_back(ready.extract(ready.begin()).value());
        for (const std::int64_t user : users[order.back()])
            if (--awaited[user] == 0) ready.insert(user);
    }
    for (std::int64_t node = 0; node < std::ssize(nodes); ++node)
        if (awaited[node] > 0) order.push_back(node);
    return order;
}

}  // namespace clarion::onnx
