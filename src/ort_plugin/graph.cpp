#include "ort_plugin/graph.hpp"

#include "core/utility.hpp"

namespace clarion::ort {
namespace {

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Tensor copy_of(Ort::ConstValue tensor) {
    TensorType type = type_of(tensor);
    const auto* const first = static_cast<const std::byte*>(tensor.GetTensorRawData());
    return {std::move(type), std::vector(first, first + tensor.GetTensorSizeInBytes())};
}

template <typename Item>
Item single(Ort::ConstOpAttr attribute) {
    Item item{};
    check(attribute.GetValue(item));
    return item;
}

template <typename Item>
std::vector<Item> several(Ort::ConstOpAttr attribute) {
    std::vector<Item> items;
    check(attribute.GetValueArray(items));
    return items;
}

onnx::Attribute read_attribute(Ort::ConstOpAttr attribute) try {
    switch (attribute.GetType()) {
        case ORT_OP_ATTR_INT: return single<std::int64_t>(attribute);
        case ORT_OP_ATTR_FLOAT: return single<float>(attribute);
        case ORT_OP_ATTR_STRING: return single<std::string>(attribute);
        case ORT_OP_ATTR_INTS: return several<std::int64_t>(attribute);
        case ORT_OP_ATTR_FLOATS: return several<float>(attribute);
        case ORT_OP_ATTR_STRINGS: return several<std::string>(attribute);
        case ORT_OP_ATTR_TENSOR: {
            Ort::Value tensor;
            check(attribute.GetTensorAttributeAsOrtValue(tensor));
            return copy_of(tensor.GetConst());
        }
        default: return onnx::Unsupported{"the attribute's type is not supported"};
    }
} catch (const std::exception& error) {
    return onnx::Unsupported{error.what()};
}

Input input_of(Ort::ConstValueInfo value) {
    const Ort::ConstTypeInfo info = value.TypeInfo();
    require(info != nullptr && info.GetONNXType() == ONNX_TYPE_TENSOR, "only tensors are supported");
    const Ort::ConstTensorTypeAndShapeInfo type = info.GetTensorTypeAndShapeInfo();
    require(type.HasShape(), "an unknown rank is not supported");
    Input input{.element = onnx::element_type(type.GetElementType())};
    const std::vector<const char*> symbols = type.GetSymbolicDimensions();
    for (const std::int64_t size : type.GetShape()) {
        const std::size_t axis = input.shape.size();
        input.shape.push_back(size >= 0 ? size : onnx::named_size(symbols[axis], value.GetName(), axis));
    }
    return input;
}

std::vector<std::string> names_read_by(Ort::ConstNode node) {
    std::vector<std::string> names = names_of(node.GetInputs());
    std::ranges::move(names_of(node.GetImplicitInputs()), std::back_inserter(names));
    return names;
}

/// ONNX Runtime lists the nodes that its optimisers made last, wherever they belong.
void order_nodes(Ort::ConstGraph graph, ReadGraph& read) {
    std::vector<Ort::ConstNode> waiting = graph.GetNodes();
    std::map<std::string, std::optional<std::size_t>> producers;
    for (const Ort::ConstNode& node : waiting)
        for (const std::string& name : names_of(node.GetOutputs())) producers[name];
    producers.erase("");

    const auto take = [&](Ort::ConstNode node) {
        std::set<std::size_t> sources;
        for (const std::string& name : names_read_by(node)) {
            const auto producer = producers.find(name);
            if (producer == producers.end()) continue;
            if (!producer->second) return false;
            sources.insert(producer->second.value());
        }
        for (const std::string& name : names_of(node.GetOutputs()))
            if (!name.empty()) producers[name] = read.nodes.size();
        read.nodes.push_back(node);
        read.producers.push_back(std::move(sources));
        return true;
    };
    while (!waiting.empty()) require(std::erase_if(waiting, take) > 0, "the graph has a cycle");
}

onnx::Node read_node(Ort::ConstNode node, const FusedNodes& fused);

/// All but the inputs.
ReadGraph read_body(Ort::ConstGraph graph, bool is_subgraph, const FusedNodes& fused) {
    ReadGraph read;
    order_nodes(graph, read);
    std::vector<onnx::Node>& nodes = read.model.graph.nodes;
    for (const Ort::ConstNode& node : read.nodes) {
        if (const auto parts = fused.find(node.GetName()); is_subgraph && parts != fused.end())
            std::ranges::copy(parts->second, std::back_inserter(nodes));
        else
            nodes.push_back(read_node(node, fused));
    }
    read.model.graph.outputs = names_of(graph.GetOutputs());
    for (const Ort::ConstValueInfo& value : graph.GetInitializers())
        if (is_subgraph || value.IsConstantInitializer())
            read.model.graph.sources.push_back(source_of(value));
    return read;
}

onnx::Node read_node(Ort::ConstNode node, const FusedNodes& fused) {
    const std::string domain = node.GetDomain();
    onnx::Node read{.name = node.GetName(),
                    .operator_name = (is_default_domain(domain) ? "" : domain + ".") + node.GetOperatorType(),
                    .inputs = names_of(node.GetInputs()),
                    .outputs = names_of(node.GetOutputs()),
                    .attributes = attributes_of(node)};
    for (const auto& [name, graph] : node.GetSubgraphs()) {
        onnx::Graph body = read_body(graph, true, fused).model.graph;
        body.parameters = names_of(graph.GetInputs());
        for (const Ort::ConstValueInfo& value : graph.GetInputs()) {
            const onnx::Source source = source_of(value);
            const auto* const input = std::get_if<Input>(&source.content);
            if (input && input->shape.size() == 1) body.vector_parameters.insert(source.name);
        }
        read.attributes.insert_or_assign(name, std::make_shared<const onnx::Graph>(std::move(body)));
    }
    return read;
}

/// Makes sources of what a branch reads from the graphs around it.
void add_outer_values(ReadGraph& read) {
    onnx::Graph& graph = read.model.graph;
    std::set<std::string> known;
    for (const onnx::Source& source : graph.sources) known.insert(source.name);
    for (const onnx::Node& node : graph.nodes) known.insert(node.outputs.begin(), node.outputs.end());
    for (const Ort::ConstNode& node : read.nodes)
        for (const auto& values : {node.GetInputs(), node.GetImplicitInputs()})
            for (const Ort::ConstValueInfo& value : values)
                if (value != nullptr && known.insert(value.GetName()).second)
                    graph.sources.push_back(source_of(value));
}

}  // namespace

ReadGraph read_graph(Ort::ConstGraph graph, const FusedNodes& fused) {
    ReadGraph read = read_body(graph, false, fused);
    for (const Ort::ConstValueInfo& value : graph.GetInputs())
        if (!value.IsConstantInitializer()) read.model.graph.sources.push_back(source_of(value));
    add_outer_values(read);
    for (const auto& [domain, version] : graph.GetOperatorSets())
        if (is_default_domain(domain)) read.model.opset = version;
    return read;
}

onnx::Source source_of(Ort::ConstValueInfo value) try {
    if (!value.IsConstantInitializer()) return {value.GetName(), input_of(value)};
    Ort::ConstValue tensor;
    check(value.GetInitializer(tensor));
    return {value.GetName(), Constant{copy_of(tensor)}};
} catch (const Error& error) {
    return {value.GetName(), onnx::Unsupported{error.what()}};
}

std::map<std::string, onnx::Attribute> attributes_of(Ort::ConstNode node) {
    std::map<std::string, onnx::Attribute> attributes;
    for (const Ort::ConstOpAttr& attribute : node.GetAttributes())
        attributes.emplace(attribute.GetName(), read_attribute(attribute));
    return attributes;
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
    return map(values, [](Ort::ConstValueInfo value) { return value == nullptr ? "" : value.GetName(); });
}

TensorType type_of(Ort::ConstValue tensor) {
    const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
    const Integers sizes = info.GetShape();
    return {onnx::element_type(info.GetElementType()), {sizes.begin(), sizes.end()}};
}

}  // namespace clarion::ort
