#include "kernel_selector/megakernel_source.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/occupancy.hpp"
#include "kernel_selector/parameters.hpp"
#include "kernel_selector/program_source.hpp"

#include <cmath>

namespace clarion {
namespace {

/// As in kernels/megakernel/gate.cl.
constexpr std::size_t most_stage_pointers = 12;
constexpr std::size_t most_stage_sizes = 16;
/// As in kernels/megakernel/megakernel.cl.
constexpr std::int64_t words_per_counter = 32;
constexpr std::int64_t own_counters = 3;
/// That lets four groups share a compute unit.
constexpr std::int64_t fewest_registers = 128;

struct MegakernelParameters {
    Code stage_table;
    Literal stage_count, phases, groups, units, body_bytes;

    static constexpr std::string_view file = "megakernel/megakernel.cl";
    static void fields(auto& self, auto&& field) {
        field("STAGE_TABLE", self.stage_table);
        field("STAGE_COUNT", self.stage_count);
        field("PHASES", self.phases);
        field("GROUPS", self.groups);
        field("UNITS", self.units);
        field("BODY_BYTES", self.body_bytes);
    }
};

/// Several megakernels in one program may share the text.
std::string once(std::string_view name, std::string_view text) {
    return fmt::format("#ifndef HAS_{0}\n#define HAS_{0}\n{1}#endif\n", name, text);
}

/// The kernel whose code is pasted into the megakernel; see kernels/megakernel/gate.cl.
std::string entry_of(const KernelSource& source, const std::string& name) {
    std::string taking;
    std::string pointers;
    for (std::size_t index = 0; index < source.pointers.size(); ++index) {
        taking += fmt::format("    TAKE(pointer_{});\n", index);
        pointers += fmt::format("(global {}*)pointer_{}, ", source.pointers[index].type, index);
    }
    for (std::size_t index = 0; index < source.size_count; ++index) {
        taking += fmt::format("    TAKE(size_{});\n", index);
        pointers += fmt::format("(index_t)size_{}, ", index);
    }
    return fmt::format(R"(kernel void {0}(void) {{
{1}    TAKE(tile);
    TAKE(scratch);
    const Gate gate = take_gate();
{2}    {0}_run_tile({3}gate, tile, (local uchar*)scratch);
}}
)",
                       name, taking, source.awaits_inputs ? "" : "    await_gate(gate);\n", pointers);
}

/// One line for each number below `count`.
std::string numbered_lines(std::size_t count, fmt::format_string<std::size_t&> line) {
    std::string text;
    for (std::size_t number = 0; number < count; ++number) text += fmt::format(line, number);
    return text;
}

std::vector<Dimension> tiles_by_phase(const std::vector<MegakernelStage>& stages) {
    std::vector<Dimension> tiles(stages.back().phase + 1);
    for (const MegakernelStage& stage : stages) tiles[stage.phase] = tiles[stage.phase] + stage.plan->tiles;
    return tiles;
}

/// On a compute unit: enough for an average phase, and as many again that load the next one's weights. More
/// would only wait, and leave each item fewer registers.
std::int64_t useful_groups(const std::vector<MegakernelStage>& stages, const DeviceProfile& device) {
    double tiles = 0;
    for (const MegakernelStage& stage : stages) tiles += typical(stage.plan->tiles);
    const double per_unit = tiles / static_cast<double>((stages.back().phase + 1) * device.compute_units);
    return 2 * std::max<std::int64_t>(std::llround(std::ceil(per_unit)), 1);
}

/// The stages' rows of the table. `bodies` has the number of each one's code.
std::string table_of(const std::vector<MegakernelStage>& stages, const std::vector<std::size_t>& bodies,
                     std::size_t pointers, const std::vector<Dimension>& sizes) {
    const auto base_of = [&](const Dimension& size) {
        return std::to_string(pointers + (std::ranges::find(sizes, size) - sizes.begin()));
    };
    const auto count = [&](const Dimension& tiles) {
        return tiles.is_constant() ? tiles.to_string() : "~" + base_of(tiles);
    };
    const std::vector<Dimension> phase_tiles = tiles_by_phase(stages);
    std::string table;
    for (auto body = bodies.begin(); const auto& [plan, addresses, phase] : stages)
        table += fmt::format("    {{{}, {}, {}, {}, {{{}}}, {{{}}}, {{{}}}}},\n", count(plan->tiles),
                             count(phase == 0 ? 0 : phase_tiles[phase - 1]), phase, *body++,
                             join(map(addresses, [](auto& each) { return std::to_string(each.base); })),
                             join(map(addresses, [](auto& each) { return std::to_string(each.offset); })),
                             plan->sizes.empty() ? "0" : join(map(plan->sizes, base_of)));
    return table;
}

}  // namespace

std::int64_t most_stage_local_bytes(const DeviceProfile& device) {
    constexpr std::int64_t half_of_hoppers = 112 << 10;
    constexpr std::int64_t own_bytes = 8 * (2 + most_megakernel_bases);
    return std::min(half_of_hoppers, most_local_bytes(device)) - own_bytes;
}

bool suits_placement(const Problem& problem, std::int64_t items, std::int64_t local_bytes) {
    return !problem.in_megakernel ||
           (items == megakernel_items && local_bytes <= most_stage_local_bytes(problem.device));
}

bool can_be_stage(const KernelPlan& plan, const DeviceProfile& device) {
    const KernelSource& source = plan.source;
    return source.items == megakernel_items && source.local_bytes <= most_stage_local_bytes(device) &&
           std::ranges::none_of(plan.sizes, &Dimension::is_constant) &&
           source.pointers.size() <= most_stage_pointers && source.size_count <= most_stage_sizes;
}

std::vector<Dimension> sizes_of(const std::vector<MegakernelStage>& stages) {
    std::vector<Dimension> sizes;
    const auto add = [&](const Dimension& size) {
        if (!size.is_constant() && !contains(sizes, size)) sizes.push_back(size);
    };
    for (const MegakernelStage& stage : stages) {
        std::ranges::for_each(stage.plan->sizes, add);
        add(stage.plan->tiles);
    }
    std::ranges::for_each(tiles_by_phase(stages), add);
    return sizes;
}

KernelPlan plan_megakernel(const std::vector<MegakernelStage>& stages, const std::vector<bool>& is_written,
                           const DeviceProfile& device) {
    KernelPlan plan;
    KernelSource& megakernel = plan.source;
    megakernel = {.family = "chain", .files = {MegakernelParameters::file}, .items = megakernel_items};
    megakernel.preamble = once("gate", quoted_file("megakernel/gate.cl"));

    plan.sizes = sizes_of(stages);

    std::vector<std::string> names;
    std::vector<std::size_t> bodies;
    std::string cases;
    std::size_t pointers = 0;
    std::size_t sizes = 0;
    std::int64_t body_bytes = 0;
    std::int64_t most_resident = INT64_MAX;
    for (const KernelPlan* stage : map(stages, std::mem_fn(&MegakernelStage::plan))) {
        const KernelSource& source = stage->source;
        const StageBody body = stage_body(source);
        bodies.push_back(std::ranges::find(names, body.name) - names.begin());
        if (bodies.back() == names.size()) {
            megakernel.preamble += once(body.name, body.text + entry_of(source, body.name));
            cases += fmt::format("    case {}: PASTE_STAGE({}); break;\n", names.size(), body.name);
            names.push_back(body.name);
        }
        pointers = std::max(pointers, source.pointers.size());
        sizes = std::max(sizes, source.size_count);
        plan.operations = plan.operations + stage->operations;
        body_bytes = std::max(body_bytes, round_up(source.local_bytes, 8));
        megakernel.needs_sm_90a |= source.needs_sm_90a;
        if (source.resident_groups > 0) most_resident = std::min(most_resident, source.resident_groups);
    }

    megakernel.local_bytes = body_bytes + 8 * (1 + std::ssize(is_written) + std::ssize(plan.sizes));
    megakernel.size_count = plan.sizes.size();
    megakernel.resident_groups =
        std::min({most_resident, useful_groups(stages, device),
                  resident_groups(device, megakernel_items, fewest_registers, megakernel.local_bytes)});
    const std::int64_t groups = device.compute_units * megakernel.resident_groups;
    const std::size_t phases = stages.back().phase + 1;
    const std::string table = table_of(stages, bodies, is_written.size(), plan.sizes);
    const std::string table_name = fmt::format("stages_{:016x}", std::hash<std::string>{}(table));
    megakernel.preamble +=
        once(table_name, fmt::format("constant Stage {}[] = {{\n{}}};\n", table_name, table));
    megakernel.definitions = definitions_of(MegakernelParameters{.stage_table = table_name,
                                                                 .stage_count = stages.size(),
                                                                 .phases = phases,
                                                                 .groups = groups,
                                                                 .units = device.compute_units,
                                                                 .body_bytes = body_bytes});
    std::string bases = numbered_lines(is_written.size(), "    bases[{0}] = (ulong)base_{0};\n");
    for (std::size_t size = 0; size < plan.sizes.size(); ++size)
        bases += fmt::format("    bases[{}] = size_{};\n", is_written.size() + size, size);
    megakernel.definitions += fmt::format(R"(
#define PASS_POINTER(number) PASS(pointer_##number, bases[stage->bases[number]] + stage->offsets[number])
#define PASS_SIZE(number) PASS(size_##number, bases[stage->sizes[number]])

FUNCTION void list_bases(PARAMETERS, local ulong* bases) {{
{}}}

FUNCTION void run_body(local const ulong* bases, constant Stage* stage, Gate gate, index_t tile,
                       local uchar* scratch) {{
{}    PASS(tile, tile);
    PASS(scratch, scratch);
    pass_gate(gate);
    switch (stage->body) {{
{}    }}
}}

)",
                                          bases,
                                          numbered_lines(pointers, "    PASS_POINTER({});\n") +
                                              numbered_lines(sizes, "    PASS_SIZE({});\n"),
                                          cases);
    for (const bool written : is_written)
        megakernel.pointers.push_back({fmt::format("base_{}", megakernel.pointers.size()), "uchar", written});
    megakernel.pointers.push_back({"counters", "uint", true});
    megakernel.pointers.push_back({"fault", "uint", true});
    plan.counters = words_per_counter * (own_counters + phases) + device.compute_units;
    plan.tiles = groups;
    return plan;
}

}  // namespace clarion
