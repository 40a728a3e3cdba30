// The only file that includes protobuf.

#include "onnx/reader.hpp"

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"
#include "onnx/external_data.hpp"
#include "onnx/order.hpp"

#include <onnx.pb.h>

#include <cerrno>
#include <cstring>
#include <fstream>

namespace clarion::onnx {
namespace {

namespace proto = ::onnx;
using Path = std::filesystem::path;

template <typename Message>
Message parse(const Path& path, std::string_view kind) {
    std::ifstream stream(path, std::ios::binary);
    stream.peek();  // A folder opens, and fails only here.
    if (stream.fail())
        fail(ErrorCode::invalid_file, "cannot read it: {}", std::generic_category().message(errno));
    Message message;
    require(message.ParseFromIstream(&stream), "it is not an ONNX {}, or it is cut off or damaged", kind);
    return message;
}

/// Calls `read`. What Clarion lacks becomes an `Unsupported`; damage is thrown on, with its place.
template <typename Result, typename Read>
Result read_part(const std::string& place, Read read) {
    try {
        return read();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::unsupported) return Unsupported{error.what()};
        fail(error.code(), "{}: {}", place, error.what());
    }
}

/// The low `width` bytes of each number: ONNX keeps narrow types, and the bits of f16, in wider fields.
template <typename Numbers>
std::vector<std::byte> pack(const Numbers& numbers, std::size_t width) {
    std::vector<std::byte> bytes(numbers.size() * width);
    for (int index = 0; index < numbers.size(); ++index)
        std::memcpy(&bytes[index * width], &numbers[index], width);
    return bytes;
}

std::vector<std::byte> bytes_of(const proto::TensorProto& tensor, const TensorType& type) {
    if (tensor.has_raw_data()) {
        const auto bytes = std::as_bytes(std::span(tensor.raw_data()));
        return {bytes.begin(), bytes.end()};
    }
    const std::size_t width = size_of(type.element);
    switch (type.element) {
        case ElementType::f32: return pack(tensor.float_data(), width);
        case ElementType::f64: return pack(tensor.double_data(), width);
        case ElementType::i64: return pack(tensor.int64_data(), width);
        case ElementType::u32:
        case ElementType::u64: return pack(tensor.uint64_data(), width);
        default: return pack(tensor.int32_data(), width);
    }
}

Tensor to_tensor(const proto::TensorProto& tensor, const Path& path) {
    const TensorType type{element_type(tensor.data_type()),
                          Shape(tensor.dims().begin(), tensor.dims().end())};
    for (const Dimension& size : type.shape) require(size.value() >= 0, "{} has a negative size", type);
    if (tensor.data_location() != proto::TensorProto::EXTERNAL) return {type, bytes_of(tensor, type)};
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    return read_external_data(path, entries, type);
}

bool has_nibbles(const proto::TensorProto& tensor) {
    return tensor.data_type() == proto::TensorProto::INT4 || tensor.data_type() == proto::TensorProto::UINT4;
}

/// Integers of 4 bits, as i8.
Tensor widen_nibbles(proto::TensorProto tensor, const Path& path) {
    const bool is_signed = tensor.data_type() == proto::TensorProto::INT4;
    const TensorType type{ElementType::i8, Shape(tensor.dims().begin(), tensor.dims().end())};
    const std::int64_t count = element_count(type.shape).value();
    require(count >= 0, "{} has a negative size", type.shape);
    tensor.set_data_type(proto::TensorProto::UINT8);
    tensor.clear_dims();
    tensor.add_dims(count / 2 + count % 2);
    const Tensor pairs = to_tensor(tensor, path);
    std::vector<std::byte> levels(count);
    for (std::int64_t index = 0; index < count; ++index) {
        const int level = std::to_integer<int>(pairs.bytes()[index / 2]) >> (index % 2 * 4) & 15;
        levels[index] = static_cast<std::byte>(is_signed && level >= 8 ? level - 16 : level);
    }
    return {type, std::move(levels)};
}

/// Whether a graph uses a tensor only for the values that its levels stand for, so that its type does not
/// show.
bool only_dequantizes(const proto::GraphProto& graph, const std::string& name) {
    const auto is_harmless = [&](const proto::NodeProto& node) {
        if (node.op_type() == "DequantizeLinear" || node.op_type() == "GatherBlockQuantized") return true;
        return !contains(node.input(), name) &&
               std::ranges::all_of(node.attribute(), [&](const auto& attribute) {
                   return only_dequantizes(attribute.g(), name);
               });
    };
    return std::ranges::all_of(graph.node(), is_harmless) &&
           std::ranges::none_of(graph.output(), [&](const auto& output) { return output.name() == name; });
}

Subgraph to_subgraph(proto::GraphProto source, const Path& path);

Attribute to_attribute(const proto::AttributeProto& attribute, const Path& path) {
    using Kind = proto::AttributeProto;
    switch (attribute.type()) {
        case Kind::INT: return attribute.i();
        case Kind::FLOAT: return attribute.f();
        case Kind::STRING: return attribute.s();
        case Kind::INTS: return Integers(attribute.ints().begin(), attribute.ints().end());
        case Kind::FLOATS: return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
        case Kind::STRINGS:
            return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
        case Kind::GRAPH: return to_subgraph(attribute.g(), path);
        case Kind::TENSOR: return to_tensor(attribute.t(), path);
        default:
            return Unsupported{
                fmt::format("{} is not supported", Kind::AttributeType_Name(attribute.type()))};
    }
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string operator_name(const std::string& domain, const std::string& name, const std::string& overload) {
    return (is_default_domain(domain) ? "" : domain + ".") + name + (overload.empty() ? "" : ":" + overload);
}

std::optional<std::int64_t> opset_of(const auto& holder) {
    for (const auto& opset : holder.opset_import())
        if (is_default_domain(opset.domain())) return opset.version();
    return {};
}

Node to_node(const proto::NodeProto& source, const Path& path) {
    Node node{.name = source.name(),
              .operator_name = operator_name(source.domain(), source.op_type(), source.overload()),
              .inputs = {source.input().begin(), source.input().end()},
              .outputs = {source.output().begin(), source.output().end()}};
    for (const auto& attribute : source.attribute()) {
        if (!attribute.ref_attr_name().empty()) {
            node.references.emplace(attribute.name(), attribute.ref_attr_name());
            continue;
        }
        const std::string place = fmt::format("node '{}', attribute '{}'", label_of(node), attribute.name());
        auto value = read_part<Attribute>(place, [&] { return to_attribute(attribute, path); });
        require(node.attributes.emplace(attribute.name(), std::move(value)).second, "{}: it is given twice",
                place);
    }
    return node;
}

Input to_input(const proto::ValueInfoProto& value) {
    if (!value.type().has_tensor_type()) fail(ErrorCode::unsupported, "only tensors are supported");
    const auto& type = value.type().tensor_type();
    if (!type.has_shape()) fail(ErrorCode::unsupported, "an unknown rank is not supported");
    Input input{.element = element_type(type.elem_type())};
    for (const auto& size : type.shape().dim()) {
        const bool is_constant = size.has_dim_value() && size.dim_value() >= 0;
        input.shape.push_back(is_constant ? size.dim_value()
                                          : named_size(size.dim_param(), value.name(), input.shape.size()));
    }
    return input;
}

using Content = decltype(Source::content);

/// All but the inputs. It empties the initializers as it goes, so that the weights are not held twice.
Graph take_graph(proto::GraphProto& graph, const Path& path) {
    std::vector<Source> sources;
    for (proto::TensorProto& stored : *graph.mutable_initializer()) {
        const proto::TensorProto tensor = std::move(stored);
        const bool is_widened = has_nibbles(tensor) && only_dequantizes(graph, tensor.name());
        const auto read = [&] {
            return Constant{is_widened ? widen_nibbles(tensor, path) : to_tensor(tensor, path)};
        };
        sources.push_back(
            {tensor.name(), read_part<Content>(fmt::format("initializer '{}'", tensor.name()), read)});
    }
    for (const auto& sparse : graph.sparse_initializer())
        sources.push_back({sparse.values().name(), Unsupported{"sparse tensors are not supported"}});
    Graph taken{.sources = std::move(sources)};
    for (const auto& node : graph.node()) taken.nodes.push_back(to_node(node, path));
    for (const auto& output : graph.output()) taken.outputs.push_back(output.name());
    return taken;
}

Subgraph to_subgraph(proto::GraphProto source, const Path& path) {
    Graph graph = take_graph(source, path);
    for (const auto& input : source.input()) {
        // Up to IR version 3, initializers had to be listed as inputs too.
        if (std::ranges::find(graph.sources, input.name(), &Source::name) != graph.sources.end()) continue;
        graph.parameters.push_back(input.name());
        if (input.type().tensor_type().shape().dim_size() == 1) graph.vector_parameters.insert(input.name());
    }
    graph.nodes = pick(graph.nodes, execution_order(graph.nodes));
    return std::make_shared<Graph>(std::move(graph));
}

FunctionDefinition to_function(const proto::FunctionProto& source, const Path& path) {
    FunctionDefinition function{.body = {.parameters = {source.input().begin(), source.input().end()},
                                         .outputs = {source.output().begin(), source.output().end()}},
                                .opset = opset_of(source)};
    for (const auto& node : source.node()) function.body.nodes.push_back(to_node(node, path));
    function.body.nodes = pick(function.body.nodes, execution_order(function.body.nodes));
    for (const auto& attribute : source.attribute_proto())
        function.defaults.emplace(attribute.name(),
                                  read_part<Attribute>(fmt::format("function '{}'", source.name()),
                                                       [&] { return to_attribute(attribute, path); }));
    return function;
}

}  // namespace

Model read_model(const Path& path) {
    auto file = parse<proto::ModelProto>(path, "model");
    require(file.graph().output_size() > 0, "it holds no ONNX graph with outputs");
    Model model{.opset = opset_of(file), .graph = take_graph(*file.mutable_graph(), path)};
    // As in ONNX Runtime, a model of other domains' operators need not import the default one.
    if (!model.opset && file.opset_import_size() > 0) model.opset = newest_opset;
    std::set<std::string> initialized;
    for (const Source& source : model.graph.sources) initialized.insert(source.name);
    for (const auto& input : file.graph().input()) {
        if (initialized.contains(input.name())) continue;
        const auto read = [&]() -> Content {
            const auto& type = input.type().tensor_type();
            if (!input.type().has_tensor_type() || type.has_shape()) return to_input(input);
            return Unsupported{"its rank is unknown", element_type(type.elem_type())};
        };
        model.graph.sources.push_back(
            {input.name(), read_part<Content>(fmt::format("input '{}'", input.name()), read)});
    }
    for (const auto* values : {&file.graph().value_info(), &file.graph().output()}) {
        for (const auto& value : *values) {
            try {
                const auto [element, shape] = to_input(value);
                model.declared_types[value.name()] = {element, shape};
            } catch (const Error&) {
                continue;  // These are only hints.
            }
        }
    }
    for (const auto& function : file.functions())
        model.functions.emplace(operator_name(function.domain(), function.name(), function.overload()),
                                to_function(function, path));
    return model;
}

Tensor read_tensor(const Path& path) { return to_tensor(parse<proto::TensorProto>(path, "tensor"), path); }

}  // namespace clarion::onnx
