#include "core/errors.hpp"
#include "core/topology.hpp"
#include "core/utility.hpp"
#include "inspect/bisect.hpp"
#include "inspect/difference.hpp"
#include "inspect/plain_build.hpp"
#include "inspect/ranges.hpp"

#include <clarion/inspect.hpp>

#include <ranges>

namespace clarion {
namespace {

using Inputs = std::map<std::string, Tensor>;

struct Run {
    std::vector<std::string> names;
    std::vector<Tensor> outputs;
    std::vector<NodeInfo> nodes;
};

Run run_program(const Engine& engine, const Program& program, const Inputs& inputs) {
    Network network(program);
    for (const Port& port : program.inputs())
        if (const auto given = inputs.find(port.name); given != inputs.end())
            network.set_input(port.name, engine.upload(given->second.convert(port.type.element)));
    network.execute().wait();
    return {map(program.outputs(), [](const Port& port) { return port.name; }),
            map(program.outputs(), [&](const Port& port) { return network.output(port.name).read(); }),
            program.nodes()};
}

double usual_tolerance(const Topology& topology, const CompileOptions& options) {
    const auto has = [&](ElementType element) {
        return std::ranges::any_of(topology.impl().nodes, [&](const Topology::Impl::Node& node) {
            return node.outputs[0].element == element;
        });
    };
    if (options.precision == Precision::bf16 || has(ElementType::bf16)) return 5e-2;
    const bool is_narrow =
        options.precision == Precision::f16 || options.precision == Precision::tf32 || has(ElementType::f16);
    return is_narrow ? 1e-2 : 1e-4;
}

std::string shell_word(std::string_view text) {
    std::string word = "'";
    for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
    return word + "'";
}

/// Compiles and runs variations of one program, to find why it is wrong.
class Investigation {
public:
    Investigation(const Engine& engine, Topology topology, CompileOptions options, const Inputs& inputs,
                  const VerifyOptions& how)
        : engine_(engine),
          reference_engine_(how.reference_engine.value_or(engine)),
          topology_(std::move(topology)),
          options_(std::move(options)),
          inputs_(inputs) {
        verdict_.tolerance = how.tolerance.value_or(usual_tolerance(topology_, options_));
        require(verdict_.tolerance >= 0, "the tolerance cannot be negative");
    }

    Verdict conclude(const std::vector<Tensor>& expected) {
        const Run result = run(options_);
        require(expected.empty() || expected.size() == result.outputs.size(),
                "the program has {} outputs, but {} are expected", result.outputs.size(), expected.size());
        const std::vector<Tensor> references = expected.empty() ? plain_outputs() : expected;
        for (std::size_t index = 0; index < references.size(); ++index) {
            const Tensor& output = result.outputs[index];
            verdict_.outputs.push_back({result.names[index], output.type(), references[index].type().shape,
                                        relative_error(output, references[index])});
        }
        const auto is_over = [&](const Verdict::Output& output) { return output.error > verdict_.tolerance; };
        const auto wrong = std::ranges::find_if(verdict_.outputs, is_over);
        verdict_.passed = wrong == verdict_.outputs.end();
        if (verdict_.passed) return verdict_;

        const std::size_t index = wrong - verdict_.outputs.begin();
        reference_ = (expected.empty() ? references : plain_outputs())[index];
        if (relative_error(result.outputs[index], reference_) <= verdict_.tolerance)
            say("The plain build gives the same '{}', so no optimization or fast kernel is at fault. Check "
                "that the expected output belongs to this model and these inputs.",
                wrong->name);
        else if (options_.precision != Precision::f16 || !blame_range(index))
            search(value_of_output(wrong->name), index);
        return verdict_;
    }

private:
    Run run(const CompileOptions& options) const {
        return run_program(engine_, Program(engine_, topology_, options), inputs_);
    }

    std::vector<Tensor> plain_outputs() const {
        return run_program(reference_engine_, Program(reference_engine_, topology_, plain_build(options_)),
                           inputs_)
            .outputs;
    }

    double error_of(const Run& result) const { return relative_error(result.outputs[watched_], reference_); }
    bool is_wrong(const CompileOptions& options) const { return error_of(run(options)) > verdict_.tolerance; }

    Value value_of_output(const std::string& name) const {
        const auto& outputs = topology_.impl().outputs;
        if (!options_.outputs.empty()) return *topology_.find(name);
        return std::ranges::find(outputs, name, [](const auto& output) { return output.first; })->second;
    }

    /// From now on, programs compute only this value.
    void focus_on(Value value) {
        std::string name = topology_.impl().nodes[value.node].name;
        while (topology_.find(name).value_or(value) != value) name += '\'';
        topology_.add_name(name, value);
        options_.outputs = {name};
        watched_ = 0;
        reference_ = plain_outputs()[0];
    }

    /// A value inside a loop, or in a branch that is not taken, cannot be an output, and passes for right.
    bool is_wrong_at(Value value) {
        try {
            focus_on(value);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_argument) throw;
            return false;
        }
        return is_wrong(options_);
    }

    /// True if keeping some nodes in f32 makes the output right.
    bool blame_range(std::size_t output) {
        const auto evaluate = [&](const Topology& probed, const std::vector<std::string>& names) {
            const CompileOptions exact{
                .precision = Precision::f32, .shapes = options_.shapes, .outputs = names};
            return run_program(engine_, Program(engine_, probed, exact), inputs_).outputs;
        };
        const std::vector<std::string> beyond = nodes_beyond_f16(topology_, evaluate);
        CompileOptions cured = options_;
        cured.kept_in_f32.insert(cured.kept_in_f32.end(), beyond.begin(), beyond.end());
        watched_ = output;
        if (beyond.empty() || is_wrong(cured)) return false;
        verdict_.node = beyond.front();
        say("The values of '{}' are the first beyond the range of f16, so the cause is the precision. It is "
            "right with: {}",
            verdict_.node,
            join(map(cured.kept_in_f32,
                     [](const std::string& name) { return "--keep-f32 " + shell_word(name); }),
                 " "));
        return true;
    }

    void search(Value output, std::size_t index) {
        const CompileOptions whole = options_;
        const Tensor whole_reference = reference_;
        const Value first =
            first_wrong_value(topology_, output, [&](Value value) { return is_wrong_at(value); });
        if (first == output) {
            // It may be wrong only beside the other outputs.
            options_ = whole;
            reference_ = whole_reference;
            watched_ = index;
        } else {
            focus_on(first);
        }
        const Run wrong = run(options_);
        verdict_.node = topology_.impl().nodes[first.node].name;
        if (error_of(wrong) <= verdict_.tolerance)
            return say("The result of '{}' varies between runs. A trace with repeats shows where.",
                       verdict_.node);
        say("The first wrong node is '{}', with an error of {:.3g}.", verdict_.node, error_of(wrong));
        blame_kernel(wrong);
        blame_optimization();
        if (verdict_.kernel.empty() && verdict_.optimization.empty()) blame_the_rest();
    }

    void blame_kernel(const Run& wrong) {
        const Run plain = run(with_plain_kernels(options_));
        if (error_of(plain) > verdict_.tolerance) return;
        // The node's inputs are right, so the fault is in the last kernel that was replaced.
        for (const NodeInfo& node : std::views::reverse(wrong.nodes)) {
            const auto same = std::ranges::find(plain.nodes, node.name, &NodeInfo::name);
            if (same == plain.nodes.end() || same->kernel == node.kernel) continue;
            verdict_.kernel = node.kernel;
            return say("It is right with {} in place of the kernel {} ({}) at '{}'.", same->kernel,
                       node.kernel, node.parameters, node.name);
        }
    }

    void blame_optimization() {
        const std::vector<std::string> names = optimization_names();
        const auto is_right_with = [&](std::size_t count) {
            return !is_wrong(with_first_optimizations(options_, count));
        };
        if (!is_right_with(0)) return;
        const std::size_t count =
            *std::ranges::partition_point(std::views::iota(std::size_t{1}, names.size()), is_right_with);
        verdict_.optimization = names[count - 1];
        say("It is right until the optimization {} is switched on.", verdict_.optimization);
    }

    void blame_the_rest() {
        const CompileOptions unoptimized = with_plain_kernels(with_first_optimizations(options_, 0));
        if (!is_wrong(unoptimized))
            say("It is right only with both plain kernels and no optimizations.");
        else if (!is_wrong(plain_build(options_)))
            say("It is right in f32, so the cause is the precision. Keep this node, or those before it, in "
                "f32.");
        else
            say("The plain build itself differs between {} and {}.", engine_.device().name,
                reference_engine_.device().name);
    }

    template <typename... Arguments>
    void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        if (!verdict_.explanation.empty()) verdict_.explanation += ' ';
        verdict_.explanation += fmt::format(format, std::forward<Arguments>(arguments)...);
    }

    const Engine& engine_;
    Engine reference_engine_;
    Topology topology_;
    CompileOptions options_;
    const Inputs& inputs_;
    Verdict verdict_;
    /// Which output is under study, and what the plain build makes of it.
    std::size_t watched_ = 0;
    Tensor reference_;
};

}  // namespace

Verdict verify(const Engine& engine, const Topology& topology, const CompileOptions& options,
               const Inputs& inputs, const VerifyOptions& how) {
    return Investigation(engine, topology, options, inputs, how).conclude(how.expected);
}

}  // namespace clarion
