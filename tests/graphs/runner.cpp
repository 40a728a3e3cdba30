// Holds each way of compiling a graph to its plain build, on poisoned memory, over several runs.
//
// CLARION_TEST_SWEEP says how many ways are tried:
//     quick    the kernels that the test names and f16, or the emulated tensor cores, or else the default
//     usual    all of those, each other kernel that could run a node, in f32 and f16, and each emulated
//              matrix unit (the default sweep)
//     wide     also the units' other tiles, each optimisation switched off singly, a cold and then a warm
//              kernel cache, and on a CPU the provisional kernels that a GPU tries in the usual sweep
//
// CLARION_TEST_MEMORY and CLARION_TEST_QUEUE name the kind of memory, and the queues of all but the plain
// build.

#include "runner.hpp"

#include "runtime/program.hpp"
#include "tests/support/errors.hpp"

#include "core/attributes.hpp"
#include "core/element_type.hpp"
#include "core/enum_names.hpp"
#include "core/utility.hpp"
#include "kernel_selector/selector.hpp"
#include "tests/embedding/scratch.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace clarion::testing {
namespace {

enum class Sweep { quick, usual, wide };

Sweep chosen_sweep() {
    const std::map<std::string, Sweep> sweeps{
        {"quick", Sweep::quick}, {"usual", Sweep::usual}, {"wide", Sweep::wide}};
    const char* const name = std::getenv("CLARION_TEST_SWEEP");
    return sweeps.at(name != nullptr ? name : "usual");
}

template <typename Enum>
Enum chosen(const char* variable) {
    const char* const name = std::getenv(variable);
    return name != nullptr ? items::read<Enum>(name) : Enum();
}

double tolerance_of(Precision precision) {
    return precision == Precision::bf16   ? 5e-2
           : precision == Precision::f16  ? 1e-2
           : precision == Precision::tf32 ? 2e-3
                                          : 1e-4;
}

/// The kernels that made an offer for some node, and lost on cost.
std::set<std::string> rivals_in(const Program& program) {
    std::set<std::string> rivals;
    for (const NodeInfo& node : program.nodes())
        for (const auto& [kernel, reason] : node.declined)
            if (reason.starts_with("estimated at")) rivals.insert(kernel);
    return rivals;
}

/// The labels of what these kernels offered for some node, and was not taken there.
std::set<std::string> other_offers(const Program& program, const std::vector<std::string>& kernels) {
    std::set<std::string> labels;
    for (const Step& step : program.impl()->compiled.steps)
        for (const KernelOffer& offer : select_kernel(*step.selected.problem, {}).offers)
            if (contains(kernels, offer.kernel) && offer.offer.parameters != step.selected.info.parameters)
                labels.insert(offer.label());
    return labels;
}

bool uses(const Program& program, const std::string& kernel) {
    return std::ranges::any_of(program.nodes(), [&](const NodeInfo& node) {
        return node.kernel == kernel || node.kernel + " " + node.parameters == kernel;
    });
}

bool lacks_room_for(const Program& program, const std::string& label) {
    return std::ranges::any_of(program.nodes(), [&](const NodeInfo& node) {
        const auto reason = node.declined.find(label.substr(0, label.find(' ')));
        return reason != node.declined.end() && reason->second.starts_with("no tile fits");
    });
}

/// Every contraction, or every attention, has taken one of these kernels.
void expect_family_uses(const Program& program, const std::string& family,
                        const std::set<std::string>& kernels) {
    for (const NodeInfo& node : program.nodes()) {
        if (!node.kernel.starts_with(family)) continue;
        EXPECT_TRUE(kernels.contains(node.kernel)) << node.name << " fell back to " << node.kernel << ": "
                                                   << ::testing::PrintToString(node.declined);
    }
}

class GraphTest : public ::testing::Test {
public:
    explicit GraphTest(void (*build)(Graph&)) : build_(build) {}

    void TestBody() override {
        build_(graph_);
        ASSERT_FALSE(graph_.topology.outputs().empty());
        if (!device_.has_f64 && graph_.needs_f64()) {
            EXPECT_TRUE(fails_with([&] { take_references(); }, "cannot compute with f64"));
            return;
        }
        const bool has_contraction = uses(take_references(), "contraction_plain");
        for (const std::string& kernel : graph_.kernels) check_forced(kernel);
        for (const std::string& kernel : graph_.half_kernels) check_in_halves(kernel);
        const CompileOptions halves{.precision = Precision::f16};
        const bool emulates = graph_.suits_tensor_cores && !is_nvidia_ && has_contraction && fits_tile_;
        if (graph_.suits_tensor_cores && !fits_tile_) check(halves);
        for (const Precision precision :
             {Precision::f16, Precision::model, Precision::bf16, Precision::tf32}) {
            const bool is_usual = precision == Precision::f16 || precision == Precision::model;
            if (emulates && (is_usual || sweep_ != Sweep::quick))
                expect_family_uses(check_forced("contraction_emulated", {.precision = precision}),
                                   "contraction", {"contraction_emulated"});
        }
        if (graph_.is_rewritten_for_gpus && fits_tile_ && !is_nvidia_)
            for (const Precision precision : {Precision::f16, Precision::model})
                check({.precision = precision}, emulating_engine(MatrixInstruction::wmma));
        if (sweep_ == Sweep::quick) {
            if (graph_.kernels.empty() && !emulates) check({});
            if (!graph_.kernels.empty()) check(halves);
            return;
        }

        if (graph_.tries_every_offer) check_every_offer();
        const bool suits_units =
            graph_.suits_tensor_cores || contains(graph_.kernels, "contraction_emulated");
        if (suits_units && fits_tile_ && !is_nvidia_ && !is_large())
            for (const MatrixInstruction unit : matrix_units) check_on_unit(emulating_engine(unit));
        if (!device_.is_cpu &&
            std::ranges::any_of(graph_.runs, [](const Sizes& run) { return !run.empty(); }))
            for (const Precision precision : {Precision::model, Precision::f16})
                check({.precision = precision, .pinned_shapes = 1});
        check_provisional({.precision = Precision::f16});
        check_provisional({});
        if (emulates)
            check_provisional({.precision = Precision::f16, .forced_kernels = {"contraction_emulated"}});
        check_with_rivals(Precision::model);
        check_with_rivals(Precision::f16);
        if (device_.has_inline_ptx && graph_.suits_tensor_cores)
            for (const Precision precision : {Precision::tf32, Precision::bf16}) check_with_rivals(precision);
        if (sweep_ != Sweep::wide) return;
        for (const std::string& name : optimization_names()) check({.disabled_optimizations = {name}});
        check_cold_and_warm();
    }

private:
    Program take_references() {
        const Program program(test_engine(), graph_.topology, plain_options());
        Network network(program);
        for (const Sizes& sizes : graph_.runs) {
            inputs_.push_back(graph_.feed(sizes, inputs_.size()));
            Tensors& outputs = references_.emplace_back(run(program, network, inputs_.back()));
            for (const auto& [name, values] : graph_.expected) {
                const Tensor result = outputs.at(name);
                outputs.at(name) =
                    Tensor::of_doubles(result.type().shape, values).convert(result.type().element);
                EXPECT_TRUE(is_close(result, outputs.at(name))) << "'" << name << "' in the plain build";
            }
            // Two builds that both leave poison behind would agree.
            for (const auto& [name, tensor] : outputs) {
                const bool has_nan =
                    std::ranges::any_of(tensor.to_floats(), [](float x) { return std::isnan(x); });
                EXPECT_TRUE(!has_nan || graph_.expected.contains(name)) << "'" << name << "' holds NaN";
            }
        }
        return program;
    }

    Program check(CompileOptions options, const Engine& engine = test_engine()) {
        options.poison_memory = true;
        std::ranges::copy(graph_.forced_throughout, std::back_inserter(options.forced_kernels));
        options.queue = chosen<QueueMode>("CLARION_TEST_QUEUE");
        const Program program(engine, graph_.topology, options);
        std::string description = "in the precision " + std::string(enum_name(options.precision));
        for (const std::string& name : options.disabled_optimizations) description += ", without " + name;
        for (const std::string& name : options.forced_kernels) description += ", forcing " + name;
        for (const NodeInfo& node : program.nodes())
            description += "\n    " + node.name + ": " + node.kernel + " " + node.parameters;
        SCOPED_TRACE(description);

        Network network(program);
        // The second round takes the schedules that the first has caused.
        for (int round = 0; round < (options.pinned_shapes > 0 ? 2 : 1); ++round) {
            for (std::size_t index = 0; index < inputs_.size(); ++index)
                for (const auto& [name, result] : run(program, network, inputs_[index], engine))
                    EXPECT_TRUE(
                        is_close(result, references_[index].at(name), tolerance_of(options.precision)))
                        << "'" << name << "' in run " << index << " of round " << round;
            program.wait_for_schedules();
        }
        return program;
    }

    /// Only a GPU's program with a symbol starts provisionally, so the graph gets a branch that has one.
    void check_provisional(CompileOptions options) {
        if (device_.is_cpu && (sweep_ != Sweep::wide || !fits_tile_ || is_large())) return;
        const Engine& engine = device_.is_cpu ? emulating_engine(MatrixInstruction::wmma) : test_engine();
        Topology topology = graph_.topology;
        const Value spare = topology.add("spare", Input{ElementType::f32, {Dimension::symbol("spare")}});
        topology.add_output("spare_softmax", topology.add("", Softmax{0}, {spare}));
        options.poison_memory = true;
        options.pinned_shapes = 1;
        const Program program(engine, topology, options);
        EXPECT_TRUE(program.impl()->compiled.is_provisional);

        Network network(program);
        Tensors inputs = inputs_.back();
        inputs.emplace("spare", Tensor({1}, {0.0F}));
        const Tensors results = run(program, network, inputs, engine);
        for (const auto& [name, reference] : references_.back())
            EXPECT_TRUE(is_close(results.at(name), reference, tolerance_of(options.precision)))
                << "'" << name << "' from provisional kernels in " << enum_name(options.precision);
    }

    Program check_forced(const std::string& kernel, CompileOptions options = {}) {
        options.forced_kernels = {kernel};
        const Program program = check(options);
        EXPECT_TRUE(uses(program, kernel) || (!fits_tile_ && lacks_room_for(program, kernel)))
            << "no node took " << kernel;
        return program;
    }

    void check_every_offer() {
        for (const Precision precision : {Precision::model, Precision::f16}) {
            const CompileOptions options{.precision = precision,
                                         .disabled_optimizations = {"chain"},
                                         .forced_kernels = graph_.kernels};
            for (const std::string& label : other_offers(check(options), graph_.kernels))
                check_forced(label, options);
        }
    }

    void check_in_halves(const std::string& kernel) {
        const bool is_emulation = kernel == "contraction_emulated";
        if (is_emulation ? !fits_tile_ : !device_.has_inline_ptx || !device_.has(graph_.half_instruction))
            return;
        CompileOptions unchained{.precision = Precision::bf16, .disabled_optimizations = {"chain"}};
        check_forced(kernel, unchained);
        // Not every kernel can be a stage.
        if (device_.groups_may_wait) check({.precision = Precision::f16, .forced_kernels = {kernel}});
        unchained.precision = Precision::f16;
        const Program program = check_forced(kernel, unchained);
        const auto is_joined = [](const Step& step) {
            const Problem& problem = *step.selected.problem;
            return !problem.layers.empty() || problem.operation.has_layer_norm() ||
                   problem.operation.maps_mask;
        };
        EXPECT_TRUE(kernel != graph_.half_kernels[0] ||
                    std::ranges::any_of(program.impl()->compiled.steps, is_joined));
        if (graph_.tries_every_offer)
            for (const std::string& label : other_offers(program, {kernel})) check_forced(label, unchained);
    }

    void check_on_unit(const Engine& engine) {
        const std::vector<std::string> kernels{"contraction_matrix_unit", "attention_matrix_unit"};
        const Program program = check({.precision = Precision::f16, .forced_kernels = kernels}, engine);
        expect_family_uses(program, "contraction", {kernels[0]});
        EXPECT_TRUE(uses(program, kernels[0]) || uses(program, kernels[1]));
        if (sweep_ != Sweep::wide) return;
        check({.precision = Precision::bf16, .forced_kernels = kernels}, engine);
        for (const std::string& label : other_offers(program, kernels))
            check({.precision = Precision::f16, .forced_kernels = {label}}, engine);
    }

    /// Such a graph would take minutes on an emulated matrix unit.
    static bool is_large() {
        return ::testing::UnitTest::GetInstance()->current_test_suite()->name() == std::string("Large");
    }

    void check_cold_and_warm() {
        const tests::ScratchFolder cache;
        check({}, Engine({.cache_folder = cache.path()}));
        const Engine warm({.cache_folder = cache.path()});
        check({}, warm);
        EXPECT_EQ(warm.statistics().builds, 0);
    }

    void check_with_rivals(Precision precision) {
        CompileOptions options{.precision = precision};
        for (const std::string& kernel : check_tiers(options)) check_forced(kernel, options);
        if (!is_nvidia_) return;
        // Some kernels decline a node that shares its launch with others.
        options.disabled_optimizations = {"chain"};
        for (const std::string& kernel : check_tiers(options)) check_forced(kernel, options);
    }

    /// Gives the rivals.
    std::set<std::string> check_tiers(const CompileOptions& options) {
        const std::set<std::string> tiers{
            "contraction_mma_sync", "contraction_wgmma",  "contraction_persistent", "contraction_halo",
            "contraction_pair",     "attention_mma_sync", "attention_wgmma",        "attention_persistent"};
        const Program program = check(options);
        if (graph_.suits_tensor_cores && is_nvidia_) {
            // Whether f32 is better split depends on the card, and for attention on the number of queries.
            const bool may_stay_exact = options.precision == Precision::model;
            if (!may_stay_exact || device_.has(MatrixInstruction::wgmma))
                expect_family_uses(program, "contraction", tiers);
            if (!may_stay_exact) expect_family_uses(program, "attention", tiers);
        }
        return rivals_in(program);
    }

    const DeviceProfile& device_ = test_engine().impl()->device.profile();
    const bool fits_tile_ = device_.max_items >= 128 && device_.local_bytes >= 32 << 10;
    const bool is_nvidia_ = test_engine().device().platform.starts_with("NVIDIA");
    void (*build_)(Graph&);
    const Sweep sweep_ = chosen_sweep();
    Graph graph_;
    std::vector<Tensors> inputs_;
    std::vector<Tensors> references_;
};

}  // namespace

bool register_graph_test(const char* suite, const char* name, const char* file, int line,
                         void (*build)(Graph&)) {
    ::testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                            [build] { return new GraphTest(build); });
    return true;
}

const Engine& test_engine() {
    // Never destroyed, since the driver may be gone by the time of static destructors.
    // A warning means that the driver refused a kernel, whose stand-in would pass the test.
    static const Engine* const engine =
        new Engine({.memory = chosen<MemoryKind>("CLARION_TEST_MEMORY"),
                    .on_warning = [](const auto& text) { ADD_FAILURE() << text; }});
    return *engine;
}

const Engine& emulating_engine(MatrixInstruction unit) {
    static auto* const engines = new std::map<MatrixInstruction, Engine>;
    if (!engines->contains(unit)) {
        FoundDevice found = test_engine().impl()->device.found();
        found.profile.drop_vendor_features();
        found.profile.is_cpu = false;
        found.profile.matrix_instructions[unit] = 16 * found.profile.unit_operations_per_cycle;
        found.profile.emulates_matrix_unit = true;
        engines->emplace(unit, Engine(std::make_shared<Engine::Impl>(found, test_engine().impl()->options)));
    }
    return engines->at(unit);
}

CompileOptions plain_options() {
    const std::vector<std::string> optimizations = optimization_names();
    CompileOptions options{.precision = Precision::f32,
                           .disabled_optimizations = {optimizations.begin(), optimizations.end()},
                           .vendor_kernels = false,
                           .poison_memory = true};
    options.forced_kernels = {"reduce_exact", "cumulate", "scatter", "indexing"};
    for (const std::string& kernel : kernel_names())
        if (kernel.ends_with("_plain")) options.forced_kernels.push_back(kernel);
    return options;
}

Tensors run(const Program& program, Network& network, const Tensors& inputs, const Engine& engine) {
    for (const auto& [name, tensor] : inputs) network.set_input(name, engine.upload(tensor));
    network.execute().wait();
    Tensors outputs;
    for (const Port& port : program.outputs()) outputs.emplace(port.name, network.output(port.name).read());
    return outputs;
}

::testing::AssertionResult is_close(const Tensor& result, const Tensor& reference, double tolerance) {
    using ::testing::AssertionFailure;
    const TensorType& type = reference.type();
    if (result.type() != type)
        return AssertionFailure() << "the type is " << to_string(result.type()) << ", not "
                                  << to_string(type);
    if (std::ranges::equal(result.bytes(), reference.bytes())) return ::testing::AssertionSuccess();
    if (!is_real(type.element))
        return AssertionFailure() << ::testing::PrintToString(result.to_integers()) << " is not "
                                  << ::testing::PrintToString(reference.to_integers());

    const std::vector<float> found = result.to_floats();
    const std::vector<float> wanted = reference.to_floats();
    const std::size_t item_size = wanted.size() / (type.shape.size() > 1 ? type.shape[0].value() : 1);
    for (std::size_t first = 0; first < wanted.size(); first += item_size) {
        double error = 0;
        double norm = 0;
        for (std::size_t index = first; index < first + item_size; ++index) {
            if (std::isfinite(found[index]) && std::isfinite(wanted[index])) {
                error += std::pow(found[index] - wanted[index], 2);
                norm += std::pow(wanted[index], 2);
            } else if (found[index] != wanted[index] &&
                       !(std::isnan(found[index]) && std::isnan(wanted[index]))) {
                return AssertionFailure() << "element " << index << " of " << to_string(type) << " is "
                                          << found[index] << ", not " << wanted[index];
            }
        }
        if (std::sqrt(error) > tolerance * std::sqrt(norm))
            return AssertionFailure() << "item " << first / item_size << " of " << to_string(type)
                                      << " has the error " << std::sqrt(error / norm);
    }
    return ::testing::AssertionSuccess();
}

}  // namespace clarion::testing
