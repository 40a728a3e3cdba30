// Offers for kernels/recurrent/.

#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <cmath>
#include <numeric>

namespace clarion {
namespace {

struct CellParameters {
    Literal lstm, gru, reset_after, coupled_gates, reverse, has_extra, hidden;
    Size steps, sequences;
    Number clip;
    Code activation_0, activation_1, activation_2;

    static constexpr std::string_view file = "recurrent/cell.cl";
    static void fields(auto& self, auto&& field) {
        field("LSTM", self.lstm);
        field("GRU", self.gru);
        field("RESET_AFTER", self.reset_after);
        field("COUPLED_GATES", self.coupled_gates);
        field("REVERSE", self.reverse);
        field("HAS_EXTRA", self.has_extra);
        field("HIDDEN", self.hidden);
        field("STEPS", self.steps);
        field("SEQUENCES", self.sequences);
        field("CLIP", self.clip);
        field("ACTIVATION_0(x)", self.activation_0);
        field("ACTIVATION_1(x)", self.activation_1);
        field("ACTIVATION_2(x)", self.activation_2);
    }
};

struct OneGroupParameters {
    Literal row_width, shares, holds_products;

    static constexpr std::string_view file = "recurrent/one_group.cl";
    static void fields(auto& self, auto&& field) {
        field("ROW_WIDTH", self.row_width);
        field("SHARES", self.shares);
        field("HOLDS_PRODUCTS", self.holds_products);
    }
};

struct TeamsParameters {
    Literal teams, tile_sequences, units;

    static constexpr std::string_view file = "recurrent/teams.cl";
    static void fields(auto& self, auto&& field) {
        field("TEAMS", self.teams);
        field("TILE_SEQUENCES", self.tile_sequences);
        field("UNITS", self.units);
    }
};

/// The identity where the cell has no such activation.
std::string activation_code(const Recurrent& cell, std::size_t index) {
    if (index >= cell.activations.size()) return "x";
    std::size_t next = 0;
    for (const Function earlier : std::span(cell.activations).first(index))
        next += info_of(earlier).arity - 1;
    const FunctionInfo& info = info_of(cell.activations[index]);
    std::array<std::string, 3> arguments{"x"};
    for (std::size_t place = 1; place < info.arity; ++place)
        arguments.at(place) = "(" + float_literal(cell.activation_parameters[next++]) + ")";
    return fmt::format(fmt::runtime(info.formula), arguments[0], arguments[1], arguments[2],
                       fmt::arg("type", "float"));
}

/// What both kernels share.
struct Recurrence {
    explicit Recurrence(const Problem& given)
        : problem(given),
          cell(std::get<Recurrent>(given.operation.primitive)),
          steps(given.output.shape[0]),
          sequences(given.output.shape[1]),
          rows(given.inputs[1].shape[0].value()),
          hidden(given.inputs[1].shape[1].value()),
          weight_bytes(size_of(given.operation.precision)) {}

    void define(KernelBuilder& builder) const {
        const std::array<std::string, 5> names{"gates", "weights", "first", "lengths", "extra"};
        for (std::size_t input = 0; input < problem.operation.arity; ++input) {
            Layout layout = problem.inputs[input];
            if (input == 1) layout = Layout::dense({problem.operation.precision, layout.shape}, {1, 0});
            builder.demand(input, layout);
            const auto alone = [](std::int64_t axis) { return Integers{axis}; };
            builder.read(names.at(input), input, layout, map(axis_range(0, layout.shape.size()), alone));
        }
        builder.include(CellParameters{.lstm = cell.cell == Cell::lstm,
                                       .gru = cell.cell == Cell::gru || cell.cell == Cell::gru_reset_after,
                                       .reset_after = cell.cell == Cell::gru_reset_after,
                                       .coupled_gates = cell.coupled_gates,
                                       .reverse = cell.reverse,
                                       .has_extra = problem.operation.arity == 5,
                                       .hidden = hidden,
                                       .steps = steps,
                                       .sequences = sequences,
                                       .clip = cell.clip,
                                       .activation_0 = activation_code(cell, 0),
                                       .activation_1 = activation_code(cell, 1),
                                       .activation_2 = activation_code(cell, 2)});
        builder.epilogue({problem.output.shape, {{0}, {1}, {2}}}, 1);
    }

    KernelPlan finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                      std::int64_t local_bytes) const {
        KernelPlan plan = builder.finish(items, tiles, local_bytes);
        plan.operations = steps * sequences * rows * hidden * 2;
        return plan;
    }

    /// However long it takes, it can run beside the other direction as a stage of a megakernel.
    Offer offer(std::string parameters, double step_cycles, std::function<KernelPlan()> plan) const {
        return {std::move(parameters), typical(steps) * seconds_of_cycles(problem.device, step_cycles),
                std::move(plan), true};
    }

    const Problem& problem;
    const Recurrent& cell;
    Dimension steps, sequences;
    std::int64_t rows, hidden, weight_bytes;
};

/// The costs of a step, in cycles of one compute unit. All are assumed.
namespace cost {
constexpr double activations = 900;
constexpr double cached_bytes_per_cycle = 60;
constexpr double exchange = 1200;
/// For each letter that an item reads, and each instruction of its products.
constexpr double letter = 25;
constexpr double instruction = 1.3;
}  // namespace cost

/// How one group divides a step's products.
struct Division {
    Division(const Recurrence& recurrence, std::int64_t state_bytes) {
        constexpr std::int64_t most_items = 1024;
        constexpr std::int64_t fewest_columns = 8;
        const DeviceProfile& device = recurrence.problem.device;
        const std::int64_t rows = recurrence.rows;
        row_width = std::gcd(recurrence.hidden, device.is_cpu ? 16 : 16 / recurrence.weight_bytes);
        const std::int64_t vectors = std::max<std::int64_t>(rows / row_width, 1);
        const std::int64_t limit = device.is_cpu ? 1 : std::min(most_items, device.max_items);
        const std::int64_t room = (device.local_bytes - state_bytes) / std::max<std::int64_t>(4 * rows, 1);
        shares =
            std::max<std::int64_t>(std::min({limit / vectors, recurrence.hidden / fewest_columns, room}), 1);
        const std::int64_t fewest_items = recurrence.problem.in_megakernel ? megakernel_items : 1;
        items = std::min(std::max(round_up(vectors * shares, 32), fewest_items), limit);
        product_bytes = room > 0 ? 4 * rows * shares : 0;
    }

    std::int64_t row_width, shares, items;
    /// 0 if they do not fit in local memory.
    std::int64_t product_bytes;
};

/// One way to share the units and the sequences among groups.
struct Teams {
    Teams(const Recurrence& recurrence, std::int64_t own_units, std::int64_t at_a_time)
        : units(own_units),
          tile_sequences(at_a_time),
          groups(ceil_divide(recurrence.hidden, units)),
          letters(recurrence.hidden * tile_sequences),
          local_bytes(16 * megakernel_items * tile_sequences + 4 * round_up(letters, 4) +
                      recurrence.rows * units * recurrence.weight_bytes),
          blocks(std::ceil(typical(recurrence.sequences) / tile_sequences)),
          count(std::clamp<std::int64_t>(recurrence.problem.device.compute_units / groups, 1,
                                         std::max(blocks, 1.0))) {}

    /// A launch's groups start in their order, so it has at most one team that waits for room. There is room
    /// for several, such as those of both directions.
    bool fit(const Problem& problem) const {
        constexpr std::int64_t fewest_teams = 3;
        const DeviceProfile& device = problem.device;
        return units * tile_sequences <= megakernel_items && groups <= device.compute_units &&
               local_bytes <= most_stage_local_bytes(device) &&
               fewest_teams * groups <=
                   device.compute_units * resident_groups(device, megakernel_items, 128, local_bytes);
    }

    double step_cycles(const Recurrence& recurrence) const {
        const double vectors = static_cast<double>(recurrence.rows * units) / 4 / megakernel_items;
        return std::ceil(blocks / count) *
               (cost::activations + cost::exchange + cost::letter * letters / megakernel_items +
                cost::instruction * vectors * (6 + 4.25 * tile_sequences));
    }

    std::int64_t units, tile_sequences, groups, letters, local_bytes;
    double blocks;
    std::int64_t count;
};

KernelPlan plan_teams(const Recurrence& recurrence, const Teams& teams) {
    KernelBuilder builder(recurrence.problem, "recurrent_teams");
    builder.keep_counters(teams.count * (4 * teams.letters + teams.groups));
    builder.report_faults();
    recurrence.define(builder);
    builder.include(
        TeamsParameters{.teams = teams.count, .tile_sequences = teams.tile_sequences, .units = teams.units});
    KernelPlan plan =
        recurrence.finish(builder, megakernel_items, teams.count * teams.groups, teams.local_bytes);
    plan.source.awaits_inputs = recurrence.problem.packable[1];
    return plan;
}

}  // namespace

Answer recurrent(const Problem& problem) {
    const Recurrence recurrence(problem);
    const std::int64_t state_bytes = 2 * recurrence.hidden * 4;
    if (state_bytes > problem.device.local_bytes) return Declined{"the state does not fit in local memory"};
    const auto plan = [recurrence, state_bytes] {
        const Division division(recurrence, state_bytes);
        KernelBuilder builder(recurrence.problem, "recurrent");
        recurrence.define(builder);
        builder.include(OneGroupParameters{.row_width = division.row_width,
                                           .shares = division.shares,
                                           .holds_products = division.product_bytes > 0});
        if (division.product_bytes == 0) builder.share_partials(recurrence.sequences * recurrence.rows);
        return recurrence.finish(builder, division.items, recurrence.sequences,
                                 state_bytes + division.product_bytes);
    };
    const double reading =
        recurrence.rows * recurrence.hidden * recurrence.weight_bytes / cost::cached_bytes_per_cycle;
    return std::vector{recurrence.offer(
        "", cost::activations + groups_per_unit(problem.device, recurrence.sequences) * reading, plan)};
}

Answer recurrent_teams(const Problem& problem) {
    if (!problem.device.groups_may_wait) return Declined{"the device's groups may not wait for each other"};
    const Recurrence recurrence(problem);
    std::vector<Offer> offers;
    for (const std::int64_t units : {4, 8, 16, 32}) {
        for (const std::int64_t sequences : {1, 2, 4, 8}) {
            if (recurrence.hidden == 0) break;
            const Teams teams(recurrence, units, sequences);
            if (teams.fit(problem))
                offers.push_back(recurrence.offer(
                    fmt::format("units={} sequences={}", units, sequences), teams.step_cycles(recurrence),
                    [recurrence, teams] { return plan_teams(recurrence, teams); }));
        }
    }
    if (offers.empty()) return Declined{"the weights do not fit in the device's local memory"};
    return offers;
}

}  // namespace clarion
