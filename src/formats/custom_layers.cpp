#include "formats/custom_layers.hpp"

#include "core/files.hpp"
#include "core/formula.hpp"
#include "core/utility.hpp"

#include <pugixml.hpp>

#include <charconv>
#include <locale>

namespace clarion {
namespace {

using Element = pugi::xml_node;
using Argument = CustomLayer::Argument;

std::string optional_text(Element element, const char* attribute, const char* usual = "") {
    return element.attribute(attribute).as_string(usual);
}

std::string text(Element element, const char* attribute) {
    std::string value = optional_text(element, attribute);
    require(!value.empty(), "<{}> needs the attribute '{}'", element.name(), attribute);
    return value;
}

std::string choice(Element element, const char* attribute, const std::vector<std::string_view>& choices,
                   const std::string& value) {
    require(contains(choices, value), "the {} '{}' of <{}> is none of {}", attribute, value, element.name(),
            join(choices));
    return value;
}

std::size_t parse_index(std::string_view digits) {
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
    require(error == std::errc() && end == digits.data() + digits.size(), "'{}' is not an index", digits);
    return index;
}

/// A misspelt element would otherwise change a kernel's result in silence.
void allow_children(Element element, const std::vector<std::string_view>& names) {
    for (const Element child : element.children())
        require(child.type() != pugi::node_element || contains(names, child.name()),
                "<{}> may hold {}, but not <{}>", element.name(), join(names), child.name());
}

/// The same holds for the attributes of an element, and of all within it. Those of XML namespaces may stay.
void check_attributes(Element element) {
    static const std::map<std::string_view, std::vector<std::string_view>> allowed{
        {"CustomLayer", {"name", "type", "version"}},
        {"Kernel", {"entry"}},
        {"Source", {"filename"}},
        {"Define", {"name", "type", "param", "default"}},
        {"Buffers", {}},
        {"Tensor", {"arg-index", "type", "port-index", "format"}},
        {"Data", {"arg-index", "name"}},
        {"CompilerOptions", {"options"}},
        {"WorkSizes", {"global", "local", "dim"}}};
    const auto names = allowed.find(element.name());
    if (names == allowed.end()) return;
    for (const pugi::xml_attribute attribute : element.attributes()) {
        const std::string_view name = attribute.name();
        require(contains(names->second, name) || name == "xmlns" || contains(name, ':'),
                "<{}> has no attribute '{}'; it takes {}", element.name(), name,
                names->second.empty() ? "none" : join(names->second));
    }
    for (const Element child : element.children()) check_attributes(child);
}

Element only_child(Element element, const char* name) {
    const Element child = element.child(name);
    require(child && !child.next_sibling(name), "it needs exactly one <{}>", name);
    return child;
}

std::string read_source(const std::filesystem::path& path) {
    const std::vector<std::byte> bytes = read_file(path);
    std::string_view source(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    // Compilers skip a byte-order mark only at the very start of a program.
    if (constexpr std::string_view mark = "\xEF\xBB\xBF"; source.starts_with(mark))
        source.remove_prefix(mark.size());
    return std::string(source) + '\n';
}

void read_kernel(Element kernel, const std::filesystem::path& folder, CustomLayer& layer) {
    allow_children(kernel, {"Source", "Define"});
    layer.entry_point = text(kernel, "entry");
    require(!kernel.child("Source").empty(), "<Kernel> needs a <Source>");
    for (const Element source : kernel.children("Source"))
        layer.source += read_source(folder / text(source, "filename"));
    for (const Element element : kernel.children("Define")) {
        const std::string type = choice(element, "type", {"int", "float", "int[]", "float[]"},
                                        optional_text(element, "type", "int"));
        CustomLayer::Define define{.name = text(element, "name"),
                                   .attribute = optional_text(element, "param"),
                                   .array_type = type.ends_with("[]") ? type : ""};
        if (const auto usual = element.attribute("default")) define.default_value = usual.value();
        layer.defines.push_back(std::move(define));
    }
}

Argument read_argument(Element element) {
    if (element.name() == std::string_view("Data"))
        return {.role = Argument::Role::data, .attribute = text(element, "name")};
    const bool is_input = choice(element, "type", {"input", "output"}, text(element, "type")) == "input";
    std::string format = optional_text(element, "format", "BFYX");
    for (char& letter : format) letter = std::toupper(letter, std::locale::classic());
    choice(element, "format", {"BFYX", "BYXF", "YXFB", "FYXB", "ANY"}, format);
    return {.role = is_input ? Argument::Role::input : Argument::Role::output,
            .port = parse_index(text(element, "port-index")),
            .format = format == "ANY" ? "BFYX" : format};
}

std::vector<Argument> read_buffers(Element buffers) {
    allow_children(buffers, {"Tensor", "Data"});
    std::map<std::size_t, Argument> by_index;
    for (const Element element : buffers.children()) {
        if (element.type() != pugi::node_element) continue;
        const std::size_t index = parse_index(text(element, "arg-index"));
        require(by_index.emplace(index, read_argument(element)).second, "arg-index {} is used twice", index);
    }
    std::vector<Argument> arguments;
    for (const auto& [index, argument] : by_index) {
        require(index == arguments.size(), "nothing has arg-index {}", arguments.size());
        arguments.push_back(argument);
    }
    require(std::ranges::count(arguments, Argument::Role::output, &Argument::role) > 0,
            "<Buffers> needs an output");
    return arguments;
}

Shape read_work_size(const std::string& formulas) {
    std::map<std::string, Dimension> capitals;
    for (const std::string_view letters : {"bB", "fF", "yY", "xX"})
        for (const char letter : letters) capitals[{letter}] = Dimension::symbol({letters[1]});
    return map(parse_sizes(formulas), [&](const Dimension& size) {
        for (const std::string& symbol : size.symbols())
            require(capitals.contains(symbol), "the work size '{}' may use B, F, Y and X, but not '{}'",
                    formulas, symbol);
        return size.substitute(capitals);
    });
}

void read_work_sizes(Element sizes, CustomLayer& layer) {
    layer.global_size = read_work_size(optional_text(sizes, "global"));
    if (layer.global_size.empty()) layer.global_size = read_work_size("B * F * Y * X");
    layer.local_size = read_work_size(optional_text(sizes, "local"));

    const std::string tensor = optional_text(sizes, "dim");
    if (tensor.empty() || tensor == "output") return;
    require(tensor.starts_with("input"), "dim is 'output' or 'input N', not '{}'", tensor);
    const std::size_t digits = tensor.find_first_not_of(", ", std::size("input") - 1);
    layer.measured_input = digits == std::string::npos ? 0 : parse_index(tensor.substr(digits));
}

CustomLayer read_layer(Element element, const std::filesystem::path& folder) {
    choice(element, "type", {"SimpleGPU"}, text(element, "type"));
    choice(element, "version", {"1"}, text(element, "version"));
    check_attributes(element);
    allow_children(element, {"Kernel", "Buffers", "CompilerOptions", "WorkSizes"});
    CustomLayer layer;
    read_kernel(only_child(element, "Kernel"), folder, layer);
    layer.arguments = read_buffers(only_child(element, "Buffers"));
    for (const Element options : element.children("CompilerOptions"))
        layer.options += (layer.options.empty() ? "" : " ") + optional_text(options, "options");
    read_work_sizes(element.child("WorkSizes") ? only_child(element, "WorkSizes") : Element(), layer);
    return layer;
}

}  // namespace

CustomLayers read_custom_layers(const std::filesystem::path& path) {
    const std::vector<std::byte> bytes = read_file(path);
    return in_file(path, [&] {
        pugi::xml_document document;
        const pugi::xml_parse_result parsed = document.load_buffer(
            bytes.data(), bytes.size(), pugi::parse_default | pugi::parse_wnorm_attribute);
        require(parsed, "it is not XML: {} at byte {}", parsed.description(), parsed.offset);

        // The layers stand side by side with no root, or in a root of any name.
        const Element parent = document.child("CustomLayer") ? document : document.document_element();
        CustomLayers layers;
        for (const Element element : parent.children("CustomLayer")) {
            const std::string name = text(element, "name");
            try {
                require(layers.emplace(name, read_layer(element, path.parent_path())).second,
                        "it is defined twice");
            } catch (const Error& error) {
                fail(error.code(), "layer '{}': {}", name, error.what());
            }
        }
        require(!layers.empty(), "it holds no <CustomLayer>");
        return layers;
    });
}

CustomLayers read_custom_layer_files(const std::vector<std::filesystem::path>& paths) {
    CustomLayers all;
    for (const std::filesystem::path& path : paths)
        for (auto& [name, layer] : read_custom_layers(path))
            if (!all.emplace(name, std::move(layer)).second)
                fail(ErrorCode::invalid_file, "{}: an earlier file has the layer '{}' too", path.string(),
                     name);
    return all;
}

}  // namespace clarion
