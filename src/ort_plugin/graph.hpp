#pragma once

// ONNX Runtime's graphs and tensors as the importer's plain values.

#include "onnx/model.hpp"
#include "ort_plugin/boundary.hpp"

namespace clarion::ort {

struct ReadGraph {
    onnx::Model model;
    // These have an entry for each of the model's nodes.
    std::vector<Ort::ConstNode> nodes;
    /// The earlier nodes that give its inputs, those of its subgraphs included.
    std::vector<std::set<std::size_t>> producers;
};

/// The nodes that each fused node stands for, by its name.
using FusedNodes = std::map<std::string, std::vector<onnx::Node>>;

/// In subgraphs, a node of `fused` is read as those that it stands for.
ReadGraph read_graph(Ort::ConstGraph graph, const FusedNodes& fused);

/// The value as a constant, or else as an input of the type that ONNX Runtime has inferred.
onnx::Source source_of(Ort::ConstValueInfo value);

std::map<std::string, onnx::Attribute> attributes_of(Ort::ConstNode node);
/// An optional value that is left out has an empty name.
std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values);
TensorType type_of(Ort::ConstValue tensor);

}  // namespace clarion::ort
