#include "formats/saved_program.hpp"

#include "core/files.hpp"
#include "core/kernel_binary.hpp"
#include "core/shape_rules.hpp"
#include "core/topology.hpp"
#include "formats/records.hpp"

#include <fstream>

namespace clarion {
namespace {

/// Like PNG's, it shows a transfer in text mode.
constexpr std::string_view signature = "\x89"
                                       "CLN\r\n\x1A\n";

struct Format {
    /// Rises when a release writes what an earlier one would misread.
    std::int64_t version = 1;

    static void fields(auto& self, auto&& field) { field("version", self.version); }
};

/// Is followed by a record of its primitive's attributes.
struct NodeRecord {
    std::string name;
    std::string primitive;
    std::vector<std::size_t> input_nodes;
    std::vector<std::size_t> input_outputs;

    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("primitive", self.primitive);
        field("input_nodes", self.input_nodes);
        field("input_outputs", self.input_outputs);
    }
};

struct NamedValue {
    std::string name;
    Value value;

    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("node", self.value.node);
        field("output", self.value.output);
    }
};

void write_topology(std::ostream& stream, const Topology& topology) {
    const Topology::Impl& graph = topology.impl();
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        const Topology::Impl::Node& node = graph.nodes[index];
        const bool is_named = topology.find(node.name) == Value{index};
        const NodeRecord record{is_named ? node.name : "", std::string(name_of(node.primitive)),
                                map(node.inputs, [](Value input) { return input.node; }),
                                map(node.inputs, [](Value input) { return input.output; })};
        write_record(stream, "node", write_fields(record));
        write_record(stream, "attributes", attributes_of(node.primitive));
    }
    for (const auto& [name, value] : graph.names)
        write_record(stream, "name", write_fields(NamedValue{name, value}));
    for (const auto& [name, value] : graph.outputs)
        write_record(stream, "output", write_fields(NamedValue{name, value}));
}

bool take_signature(std::istream& stream) {
    std::string start(signature.size(), '\0');
    return stream.read(start.data(), std::ssize(start)) && start == signature;
}

class Reader {
public:
    Reader(std::istream& stream, std::uint64_t size, std::optional<MappedFile> mapped = {})
        : stream_(stream), remaining_(size - signature.size()), mapped_(std::move(mapped)) {}

    SavedProgram read() {
        require(take_signature(stream_), "it is not a saved program");
        const std::int64_t version = read_fields<Format>(expect("format")).version;
        require(version <= Format().version, "it has format version {}, and this release reads up to {}",
                version, Format().version);
        SavedProgram saved{.options = read_fields<CompileOptions>(expect("options"))};
        const auto binaries = std::make_shared<KernelBinaries>();
        saved.options.binaries = binaries;
        while (true) {
            const Record record = read_record(stream_, remaining_, mapped_);
            if (record.kind == "end") return saved;
            if (record.kind != "binary")
                add(record, saved.topology);
            else if (record.attributes)
                binaries->push_back(read_fields<KernelBinary>(*record.attributes));
        }
    }

private:
    static const Attributes& intact(const Record& record) {
        require(record.attributes.has_value(), "it is damaged: a checksum is wrong");
        return *record.attributes;
    }

    Attributes expect(std::string_view kind) {
        const Record record = read_record(stream_, remaining_, mapped_);
        require(record.kind == kind, "it is damaged: the record '{}' is missing", kind);
        return intact(record);
    }

    void add(const Record& record, Topology& topology) {
        if (record.kind == "node") return add_node(read_fields<NodeRecord>(intact(record)), topology);
        require(record.kind == "name" || record.kind == "output",
                "it is damaged: a record is of no known kind");
        const auto [name, value] = read_fields<NamedValue>(intact(record));
        if (record.kind == "name")
            topology.add_name(name, value);
        else
            topology.add_output(name, value);
    }

    void add_node(const NodeRecord& node, Topology& topology) {
        require(node.input_nodes.size() == node.input_outputs.size(), "a node's lists of inputs disagree");
        std::vector<Value> inputs;
        for (std::size_t input = 0; input < node.input_nodes.size(); ++input)
            inputs.push_back({node.input_nodes[input], node.input_outputs[input]});
        topology.add(node.name, make_primitive(node.primitive, expect("attributes")), inputs);
    }

    std::istream& stream_;
    std::uint64_t remaining_;
    std::optional<MappedFile> mapped_;
};

}  // namespace

bool is_saved_program(const std::filesystem::path& path) {
    std::ifstream stream(path, std::ios::binary);
    return take_signature(stream);
}

SavedProgram read_saved_program(const std::filesystem::path& path) {
    const std::uintmax_t size = size_of_file(path);
    return in_file(path, [&] {
        std::ifstream stream(path, std::ios::binary);
        if (size < smallest_mapped_file) return Reader(stream, size).read();
        const MappedFile mapped(path);
        return Reader(stream, mapped.bytes().size(), mapped).read();
    });
}

SavedProgram read_saved_program(std::istream& stream, std::uintmax_t size) {
    return Reader(stream, size).read();
}

void write_saved_program(const std::filesystem::path& path, const Topology& topology,
                         const CompileOptions& options) {
    write_file(path, [&](std::ostream& stream) { write_saved_program(stream, topology, options); });
}

void write_saved_program(std::ostream& stream, const Topology& topology, const CompileOptions& options) {
    stream << signature;
    write_record(stream, "format", write_fields(Format()));
    write_record(stream, "options", write_fields(options));
    write_topology(stream, topology);
    if (options.binaries)
        for (const KernelBinary& binary : *options.binaries)
            write_record(stream, "binary", write_fields(binary));
    write_record(stream, "end", {});
}

}  // namespace clarion
