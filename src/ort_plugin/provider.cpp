#include "ort_plugin/provider.hpp"

#include "api/saved_program.hpp"
#include "core/attributes.hpp"
#include "core/utility.hpp"
#include "onnx/lower.hpp"
#include "ort_plugin/branches.hpp"
#include "ort_plugin/termination.hpp"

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

/// A node's own name may be empty.
std::string key_of(Ort::ConstNode node) { return join(names_of(node.GetOutputs())); }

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
    CompileOptions compile{.pinned_shapes = 16};
    ContextOptions context;

    static void fields(auto& self, auto&& field) {
        field("device", self.engine.device);
        field("cache_folder", self.engine.cache_folder);
        field("cache_bytes", self.engine.cache_bytes);
        field("precision", self.compile.precision);
        field("queue", self.compile.queue);
        field("pinned_shapes", self.compile.pinned_shapes);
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

Provider::Provider(const OrtSessionOptions* session, const OrtLogger* logger, Release release,
                   const std::string& device, DeviceTensors* tensors)
    : Provider(Options::read(session, device), logger, release, tensors) {}

Provider::Provider(const Options& options, const OrtLogger* logger, Release release, DeviceTensors* tensors)
    : OrtEp{ORT_API_VERSION},
      logger_(logger),
      tensors_(tensors),
      engine_(make_engine(options.engine, logger, tensors)),
      compile_options_(options.compile),
      context_options_(options.context),
      abilities_{.has_f64 = engine_.impl()->device.profile().has_f64,
                 .max_allocation = engine_.impl()->device.profile().max_allocation,
                 .gets_captures = release >= Release(1, 27)},
      branch_registry_(make_branch_registry()) {
    GetName = [](const OrtEp*) noexcept { return provider_name; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
        return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
                 OrtNodeComputeInfo** results, OrtNode** context_nodes) noexcept {
        return guarded([&] {
            auto& provider = *static_cast<Provider*>(self);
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
    GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** registry) noexcept {
        return guarded([&] { *registry = static_cast<Provider*>(self)->branch_registry_; });
    };
    OnRunStart = [](OrtEp*, const OrtRunOptions* run) noexcept {
        return guarded([&] { set_run_options(run); });
    };
    OnRunEnd = [](OrtEp*, const OrtRunOptions*, bool) noexcept {
        return guarded([] { set_run_options(nullptr); });
    };
}

bool Provider::partitions_branches_of(Ort::ConstNode node) const {
    // A compiled model can hold only the partitions of its main graph.
    return !abilities_.gets_captures && !context_options_.is_enabled && is_capturing_if(node);
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) {
    // Other subgraphs are claimed whole, with the node that holds them.
    const Ort::ConstNode parent = graph.GetParentNode();
    if (parent != nullptr && !partitions_branches_of(parent)) return;
    offered_ = {.is_branch = parent != nullptr, .inputs = names_of(graph.GetInputs())};

    Claims claims;
    for (const Ort::ConstNode& node : graph.GetNodes())
        if (is_context_node(node) && node.GetEpName().empty()) claims.groups.push_back({node});
    // In a compiled model, the other nodes are those that were left before.
    if (claims.groups.empty()) claims = claim_nodes(read_graph(graph, fused_in_branches_), abilities_);
    leave(graph, claims.refusals, support);

    const OrtNodeFusionOptions options{.ort_version_supported = ORT_API_VERSION,
                                       .drop_constant_initializers = !offered_.is_branch};
    for (const std::vector<Ort::ConstNode>& group : claims.groups) {
        const std::vector<const OrtNode*> nodes(group.begin(), group.end());
        Ort::ThrowOnError(
            Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &options));
    }
}

void Provider::leave(Ort::ConstGraph graph, const std::vector<Claims::Refusal>& refusals,
                     OrtEpGraphSupportInfo* support) {
    std::vector<LeftNode> left;
    for (const auto& [node, message] : refusals) {
        if (partitions_branches_of(node)) {
            Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddSingleNode(support, node));
            std::ranges::move(left_in_branches_[key_of(node)], std::back_inserter(left));
        } else {
            left.push_back({message, is_heavy(node)});
        }
    }
    for (const Ort::ConstNode& node : graph.GetNodes()) left_in_branches_.erase(key_of(node));
    if (offered_.is_branch)
        std::ranges::move(left, std::back_inserter(left_in_branches_[key_of(graph.GetParentNode())]));
    else
        report(left);
}

void Provider::report(const std::vector<LeftNode>& left) const {
    std::vector<std::string> heavy;
    for (const LeftNode& node : left) {
        log(logger_, ORT_LOGGING_LEVEL_INFO, node.message);
        if (node.is_heavy) heavy.push_back(node.message);
    }
    if (!heavy.empty())
        log(logger_, ORT_LOGGING_LEVEL_WARNING,
            fmt::format("Heavy nodes that do not run on {}: {}. The level INFO lists all. The first: {}",
                        engine_.device().name, heavy.size(), heavy.front()));
}

std::unique_ptr<FittedVariants> Provider::compile(Ort::ConstGraph graph, Ort::ConstNode fused,
                                                  Ort::Node& context_node) {
    if (context_options_.is_enabled || is_context_node(graph.GetNodes().front()))
        return std::make_unique<FittedVariants>(compile_saved(graph, fused, context_node));

    onnx::Model model = read_graph(graph, fused_in_branches_).model;
    const auto make = [this](onnx::Model fitted) {
        return std::make_unique<Variants>(engine_, std::move(fitted), compile_options_);
    };
    if (offered_.is_branch) {
        fused_in_branches_[fused.GetName()] = model.graph.nodes;
        return std::make_unique<FittedVariants>(engine_, std::move(model), make, nullptr);
    }
    const auto is_checked = [&](const onnx::Source& source) {
        return !std::holds_alternative<Input>(source.content) || contains(offered_.inputs, source.name);
    };
    if (std::ranges::all_of(model.graph.sources, is_checked))
        return std::make_unique<FittedVariants>(make(std::move(model)));
    return std::make_unique<FittedVariants>(engine_, model, make, make(model));
}

std::unique_ptr<Variants> Provider::compile_saved(Ort::ConstGraph graph, Ort::ConstNode fused,
                                                  Ort::Node& context_node) const {
    SavedProgram saved;
    if (is_context_node(graph.GetNodes().front())) {
        saved = read_context_node(graph, context_options_);
        saved.options.pinned_shapes = compile_options_.pinned_shapes;
    } else {
        saved.topology = onnx::lower(read_graph(graph, {}).model);
        saved.options = with_binaries(engine_, saved.topology, compile_options_);
    }
    if (context_options_.is_enabled) context_node = make_context_node(graph, fused, saved, context_options_);
    return std::make_unique<Variants>(engine_, Program(engine_, saved.topology, saved.options));
}

}  // namespace clarion::ort
