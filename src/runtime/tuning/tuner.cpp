#include "runtime/tuning/tuner.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/problem_key.hpp"
#include "kernel_selector/selector.hpp"
#include "measure/clock.hpp"
#include "runtime/program.hpp"
#include "runtime/tuning/store.hpp"
#include "runtime/tuning/trial.hpp"

#include <cmath>

namespace clarion {
namespace {

constexpr std::size_t offers_per_round = 3;
/// An offer whose expected time is this many times the best one's is not worth building.
constexpr double hopeless_ratio = 1.6;

/// The kernel and its first parameter, usually the tile: offers that share them err alike.
std::string family_of(const KernelOffer& offer) {
    return offer.label().substr(0, offer.label().find(' ', offer.kernel.size() + 1));
}

/// The search among the offers for one problem.
struct Search {
    /// Its time as far as the trials of its relatives tell. An untried family gets the benefit of the doubt.
    double expected_seconds(std::size_t offer) const {
        double error = INFINITY;
        double relatives = 0;
        for (const auto& [tried, time] : seconds) {
            if (family_of(offers[tried]) != family_of(offers[offer])) continue;
            error = std::min(error, time / offers[tried].offer.seconds);
            ++relatives;
        }
        if (relatives == 0) error = 0.85 * seconds.at(best) / offers[best].offer.seconds;
        return offers[offer].offer.seconds * error * (1 + 0.02 * relatives);
    }

    /// The best so far comes first, as the reference, and then the most promising of several families.
    std::vector<std::size_t> next_round() const {
        std::vector<std::pair<double, std::size_t>> untried;
        for (std::size_t offer = 0; offer < offers.size(); ++offer)
            if (!seconds.contains(offer) && offer != best)
                untried.emplace_back(seconds.empty() ? offers[offer].offer.seconds : expected_seconds(offer),
                                     offer);
        std::ranges::sort(untried);
        std::vector<std::size_t> round{best};
        std::set<std::string> families;
        if (seconds.empty()) families.insert(family_of(offers[best]));
        for (const auto& [expected, offer] : untried) {
            if (round.size() > offers_per_round ||
                (!seconds.empty() && expected > hopeless_ratio * seconds.at(best)))
                break;
            if (families.insert(family_of(offers[offer])).second) round.push_back(offer);
        }
        return round;
    }

    std::shared_ptr<const Problem> problem;
    std::string node;
    std::vector<KernelOffer> offers;
    std::size_t uses = 0;
    /// By offer; infinite for one that was dropped.
    std::map<std::size_t, double> seconds;
    std::size_t best = 0;
};

bool is_tunable(const Problem& problem) {
    return problem.further_outputs.empty() && is_checkable(problem.output.element);
}

std::map<std::string, Search> find_searches(const Topology& topology, const Target& target,
                                            const CompileOptions& options) {
    std::map<std::string, Search> searches;
    compile(topology, target, options, [&](std::string_view pass, const Graph& graph) {
        if (pass != "select_kernels") return;
        for (const Result* input : graph.inputs)
            require(input->users.empty() || is_constant(input->shape()),
                    "tuning needs constant shapes, but the input '{}' is {}", input->producer->name,
                    input->type());
        for (const Node& node : graph.nodes) {
            if (!node.kernel || node.is_constant || !is_tunable(*node.kernel->problem)) continue;
            const auto& problem = node.kernel->problem;
            Search& search = searches[problem_key(*problem)];
            // The search starts from what an earlier one found.
            const NodeInfo& chosen = node.kernel->info;
            if (!search.problem)
                search = {problem, node.name,
                          select_kernel(*problem, {chosen.kernel + " " + chosen.parameters}).offers};
            ++search.uses;
        }
    });
    std::erase_if(searches, [](const auto& entry) { return entry.second.offers.size() < 2; });
    return searches;
}

class Tuner {
public:
    Tuner(const Device& device, const DeviceProfile& profile, const TuningOptions& options)
        : device_(device),
          options_(options),
          prelude_(program_prelude(profile, IndexWidth::narrow)),
          tools_(build_kernels(device, prelude_, tuning_tools())) {}

    /// False if no search had anything left to try.
    bool run_round(std::map<std::string, Search>& searches) {
        std::map<std::string, std::vector<std::pair<std::size_t, Trial>>> trials;
        std::map<std::string, KernelCode> unbuilt;
        for (const auto& [key, search] : searches) {
            const std::vector<std::size_t> round = search.next_round();
            if (round.size() == 1 && !search.seconds.empty()) continue;
            for (const std::size_t offer : round) {
                trials[key].emplace_back(offer, Trial(*search.problem, search.offers[offer].offer.plan()));
                for (const KernelCode& code : trials[key].back().second.program.kernels)
                    if (!built_.contains(code.entry_point)) unbuilt.emplace(code.entry_point, code);
            }
        }
        build(map(unbuilt, [](const auto& entry) { return entry.second; }));

        const TuningLock lock(device_);
        KernelChoices choices;
        for (const auto& [key, round] : trials) {
            Search& search = searches.at(key);
            TestBench bench(device_, tools_, *search.problem);
            for (const auto& [offer, trial] : round) record(key, search, offer, run(bench, trial));
            choices[key] = search.offers[search.best].label();
        }
        lock.store(choices);
        return !trials.empty();
    }

private:
    /// Halves a batch that fails until it has found the kernels at fault, which stay unbuilt.
    void build(const std::vector<KernelCode>& kernels) {
        try {
            for (const BuiltKernel& kernel : build_kernels(device_, prelude_, kernels))
                built_.emplace(kernel.entry_point, kernel);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::build_failed) throw;
            if (kernels.size() == 1) return;
            const auto middle = kernels.begin() + kernels.size() / 2;
            build({kernels.begin(), middle});
            build({middle, kernels.end()});
        }
    }

    std::optional<double> run(TestBench& bench, const Trial& trial) const {
        std::vector<BuiltKernel> kernels;
        for (const KernelCode& code : trial.program.kernels) {
            if (!built_.contains(code.entry_point)) return {};
            kernels.push_back(built_.at(code.entry_point));
        }
        return bench.run(trial, kernels);
    }

    void record(const std::string& key, Search& search, std::size_t offer,
                std::optional<double> seconds) const {
        const bool is_new = !search.seconds.contains(offer);
        search.seconds[offer] = seconds.value_or(INFINITY);
        if (search.seconds[offer] < search.seconds[search.best]) search.best = offer;
        if (is_new && options_.on_trial)
            options_.on_trial({search.node, key, search.offers[offer].label(),
                               search.offers[offer].offer.seconds, seconds});
    }

    const Device& device_;
    const TuningOptions& options_;
    std::string prelude_;
    std::vector<BuiltKernel> tools_;
    std::map<std::string, BuiltKernel> built_;
};

}  // namespace

TuningSummary tune(const std::shared_ptr<Engine::Impl>& engine, const Topology& topology,
                   const CompileOptions& compile_options, const TuningOptions& options) {
    const Stopwatch stopwatch;
    const Target target = target_of(engine, compile_options);
    std::map<std::string, Search> searches = find_searches(topology, target, compile_options);
    Tuner tuner(engine->device, target.device, options);
    // Rounds take about equally long, so another starts only if it should end in time.
    for (double round_seconds = 0;
         round_seconds == 0 || stopwatch.seconds() + round_seconds < options.seconds;) {
        const Stopwatch round;
        if (!tuner.run_round(searches)) break;
        round_seconds = round.seconds();
    }

    TuningSummary summary{.problems = searches.size()};
    for (const auto& [key, search] : searches) {
        summary.trials += search.seconds.size();
        summary.dropped +=
            std::ranges::count_if(search.seconds, [](const auto& each) { return std::isinf(each.second); });
        summary.seconds_before += static_cast<double>(search.uses) * search.seconds.at(0);
        summary.seconds_after += static_cast<double>(search.uses) * search.seconds.at(search.best);
    }
    return summary;
}

}  // namespace clarion
