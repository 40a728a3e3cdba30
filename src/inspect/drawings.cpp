#include "inspect/drawings.hpp"

#include "core/utility.hpp"
#include "report_page.hpp"

#include <fmt/core.h>

#include <set>

namespace clarion {
namespace {

/// Escapes what Graphviz reads as a quote, an escape or an entity.
std::string dot_line(const std::string& text) {
    std::string line;
    for (const char letter : Json::parse(to_text(text)).get<std::string>()) {  // Now it is valid UTF-8.
        if (letter == '"' || letter == '\\') line += '\\';
        line += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
        if (letter == '&') line += "amp;";
    }
    return line;
}

std::string type_of(const Json& output) {
    const auto spell = [](const Json& size) {
        return size.is_string() ? size.get<std::string>() : size.dump();
    };
    return fmt::format("{}[{}]", output["element"].get<std::string>(), join(map(output["shape"], spell)));
}

std::string node_dot(const Json& node) {
    std::vector<std::string> work = node["fused"];
    work.insert(work.begin(), node["type"]);
    std::vector<std::string> lines{node["name"], join(work, " + "), join(map(node["outputs"], type_of))};
    if (node.contains("kernel")) lines.push_back(node["kernel"]["name"]);
    return fmt::format("    n{} [label=\"{}\"{}];\n", node["id"].dump(), join(map(lines, dot_line), "\\n"),
                       node.contains("kernel") ? "" : ", style=dashed");
}

}  // namespace

std::string program_dot(const Json& program) {
    std::string text = "digraph program {\n    node [shape=box, fontname=\"sans-serif\"];\n";
    std::set<std::size_t> drawn;
    for (const Json& node : program["nodes"]) {
        if (node["constant"]) continue;
        drawn.insert(node["id"].get<std::size_t>());
        text += node_dot(node);
        for (const Json& input : node["inputs"])
            if (drawn.contains(input["node"]))
                text += fmt::format("    n{} -> n{};\n", input["node"].dump(), node["id"].dump());
    }
    for (std::size_t index = 0; const Json& output : program["outputs"])
        text += fmt::format("    output{0} [label=\"{1}\", shape=ellipse];\n    n{2} -> output{0};\n",
                            index++, dot_line(output["name"]), output["node"].dump());
    return text + "}\n";
}

std::string program_html(const std::string& title, const Json& program, const Json& profile) {
    std::string data;
    for (const char letter : to_text({{"title", title}, {"program", program}, {"profile", profile}}, -1)) {
        if (letter == '<')
            data += "\\u003c";  // Nothing else can end a script element.
        else
            data += letter;
    }
    constexpr std::string_view placeholder = "REPORT_DATA";
    std::string page(report_page);
    return page.replace(page.find(placeholder), placeholder.size(), data);
}

}  // namespace clarion
