#include "ort_plugin/context_nodes.hpp"

#include "core/checksum.hpp"
#include "ort_plugin/graph.hpp"

#include <limits>
#include <sstream>

namespace clarion::ort {
namespace {

namespace fs = std::filesystem;

template <typename Value>
Value attribute_of(Ort::ConstNode node, const std::string& name, Value value) {
    Ort::ConstOpAttr attribute;
    if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
        check(attribute.GetValue(value));
    return value;
}

Ort::OpAttr text_attribute(const char* name, std::string_view text) {
    require(text.size() <= std::numeric_limits<int>::max(), "a program above 2 GiB cannot be embedded");
    return {name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING};
}

/// The program itself, or the name of its file.
std::string store(Ort::ConstGraph graph, Ort::ConstNode fused, const SavedProgram& program,
                  const ContextOptions& options) {
    if (options.embeds) {
        std::ostringstream stream;
        write_saved_program(stream, program.topology, program.options);
        return std::move(stream).str();
    }
    fs::path path = options.path.empty() ? fs::path(graph.GetModelPath()) : options.path;
    require(!path.empty(), "a program that is not embedded needs the option ep.context_file_path");
    path.replace_extension(fingerprint(fused.GetName()).substr(0, 8) + ".clarion");
    write_saved_program(path, program.topology, program.options);
    return path.filename();
}

}  // namespace

bool is_context_node(Ort::ConstNode node) {
    return node.GetOperatorType() == "EPContext" &&
           attribute_of<std::string>(node, "source", "") == provider_name;
}

SavedProgram read_context_node(Ort::ConstGraph graph, const ContextOptions& options) {
    const Ort::ConstNode node = graph.GetNodes().front();
    auto content = attribute_of<std::string>(node, "ep_cache_context", "");
    if (attribute_of<std::int64_t>(node, "embed_mode", 1) != 0) {
        const std::size_t size = content.size();
        std::istringstream stream(std::move(content));
        return read_saved_program(stream, size);
    }
    require(fs::path(content).filename() == content, "the program '{}' must lie beside its model", content);
    const fs::path model = graph.GetModelPath();
    return read_saved_program((model.empty() ? options.path : model).parent_path() / content);
}

Ort::Node make_context_node(Ort::ConstGraph graph, Ort::ConstNode fused, const SavedProgram& program,
                            const ContextOptions& options) {
    const std::int64_t embeds = options.embeds;
    std::vector<Ort::OpAttr> attributes;
    attributes.push_back(text_attribute("ep_cache_context", store(graph, fused, program, options)));
    attributes.emplace_back("embed_mode", &embeds, 1, ORT_OP_ATTR_INT);
    attributes.push_back(text_attribute("source", provider_name));
    attributes.push_back(text_attribute("ep_sdk_version", CLARION_VERSION));
    return {"EPContext",
            "com.microsoft",
            fused.GetName(),
            names_of(fused.GetInputs()),
            names_of(fused.GetOutputs()),
            attributes};
}

}  // namespace clarion::ort
