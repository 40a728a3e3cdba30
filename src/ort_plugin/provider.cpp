#include "ort_plugin/provider.hpp"

#include "api/saved_program.hpp"
#include "core/attributes.hpp"
#include "onnx/lower.hpp"
#include "ort_plugin/claims.hpp"

#include <charconv>

namespace clarion::ort {
namespace {

/// ONNX Runtime puts this before each of a provider's options.
constexpr std::string_view option_prefix = "ep.clarionexecutionprovider.";

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) {
    const Ort::Status ignored(
        Ort::GetApi().Logger_LogMessage(logger, level, message.c_str(), provider_name, 0, ""));
}

/// Options come as text, whatever their type.
Item item_of(std::string_view name, const std::string& text) {
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_number = error == std::errc() && end == text.data() + text.size();
    return is_number && name != "device" && name != "cache_folder" ? Item(number) : Item(text);
}

Engine make_engine(EngineOptions options, const OrtLogger* logger, DeviceTensors* tensors) {
    options.on_warning = [logger](const std::string& message) {
        log(logger, ORT_LOGGING_LEVEL_WARNING, message);
    };
    if (tensors == nullptr) return Engine(options);
    const Device& device = tensors->engine().impl()->device;
    require(choose_device(options.device).id == device.id(),
            "the session keeps its tensors on {}, so it cannot run on '{}'", device.info().name,
            options.device);
    return Engine(std::make_shared<Engine::Impl>(device.found(), options, device.shared_context()));
}

}  // namespace

struct Provider::Options {
    EngineOptions engine;
    CompileOptions compile;
    std::int64_t pinned_shapes = 1;
    ContextOptions context;

    static void fields(auto& self, auto&& field) {
        field("device", self.engine.device);
        field("cache_folder", self.engine.cache_folder);
        field("cache_bytes", self.engine.cache_bytes);
        field("precision", self.compile.precision);
        field("queue", self.compile.queue);
        field("pinned_shapes", self.pinned_shapes);
    }

    static Options read(const OrtSessionOptions* session, const std::string& device) {
        OrtKeyValuePairs* pairs = nullptr;
        Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &pairs));
        auto entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
        Attributes given{{"device", {device}}};
        for (const auto& [key, value] : entries) {
            if (!key.starts_with(option_prefix)) continue;
            const std::string name = key.substr(option_prefix.size());
            given[name] = {item_of(name, value)};
        }
        auto options = read_fields<Options>(given);
        options.context = {.is_enabled = entries["ep.context_enable"] == "1",
                           .embeds = entries["ep.context_embed_mode"] == "1",
                           .path = entries["ep.context_file_path"]};
        return options;
    }
};

Provider::Provider(const OrtSessionOptions* session, const OrtLogger* logger, const std::string& device,
                   DeviceTensors* tensors)
    : Provider(Options::read(session, device), logger, tensors) {}

Provider::Provider(const Options& options, const OrtLogger* logger, DeviceTensors* tensors)
    : OrtEp{ORT_API_VERSION},
      logger_(logger),
      tensors_(tensors),
      engine_(make_engine(options.engine, logger, tensors)),
      compile_options_(options.compile),
      pinned_shapes_(options.pinned_shapes),
      context_options_(options.context) {
    GetName = [](const OrtEp*) noexcept { return provider_name; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
        return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
                 OrtNodeComputeInfo** results, OrtNode** context_nodes) noexcept {
        return guarded([&] {
            const auto& provider = *static_cast<Provider*>(self);
            std::vector<std::unique_ptr<Partition>> partitions;
            std::vector<Ort::Node> nodes(count);
            for (std::size_t index = 0; index < count; ++index) {
                const Ort::ConstNode node(fused[index]);
                partitions.push_back(std::make_unique<Partition>(
                    node, provider.compile(Ort::ConstGraph(graphs[index]), node, nodes[index]),
                    provider.tensors_));
            }
            for (std::size_t index = 0; index < count; ++index) {
                results[index] = partitions[index].release();
                if (nodes[index] != nullptr) context_nodes[index] = nodes[index].release();
            }
        });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** partitions, std::size_t count) noexcept {
        for (OrtNodeComputeInfo* const each : std::span(partitions, count))
            delete static_cast<Partition*>(each);
    };
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) const {
    // A branch or a loop is claimed whole, with the node that holds it.
    if (graph.GetParentNode() != nullptr) return;
    std::vector<std::vector<Ort::ConstNode>> groups;
    for (const Ort::ConstNode& node : graph.GetNodes())
        if (is_context_node(node)) groups.push_back({node});
    // In a compiled model, the other nodes are those that were left before.
    if (groups.empty())
        groups = claim_nodes(read_graph(graph), [&](const std::string& reason) {
            log(logger_, ORT_LOGGING_LEVEL_INFO, reason);
        });

    const OrtNodeFusionOptions options{.ort_version_supported = ORT_API_VERSION,
                                       .drop_constant_initializers = true};
    for (const std::vector<Ort::ConstNode>& group : groups) {
        const std::vector<const OrtNode*> nodes(group.begin(), group.end());
        Ort::ThrowOnError(
            Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &options));
    }
}

std::unique_ptr<Variants> Provider::compile(Ort::ConstGraph graph, Ort::ConstNode fused,
                                            Ort::Node& context_node) const {
    const bool is_compiled = is_context_node(graph.GetNodes().front());
    if (!is_compiled && !context_options_.is_enabled)
        return std::make_unique<Variants>(engine_, read_graph(graph).model, compile_options_, pinned_shapes_);

    SavedProgram saved;
    if (is_compiled) {
        saved = read_context_node(graph, context_options_);
    } else {
        saved.topology = onnx::lower(read_graph(graph).model);
        saved.options = with_binaries(engine_, saved.topology, compile_options_);
    }
    if (context_options_.is_enabled) context_node = make_context_node(graph, fused, saved, context_options_);
    return std::make_unique<Variants>(engine_, Program(engine_, saved.topology, saved.options));
}

}  // namespace clarion::ort
