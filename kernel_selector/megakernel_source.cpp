#include "kernel_selector/megakernel_source.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/occupancy.hpp"
#include "kernel_selector/parameters.hpp"
#include "kernel_selector/program_source.hpp"

namespace clarion {
namespace {

/// As in kernels/megakernel/gate.cl.
constexpr std::size_t most_stage_pointers = 12;
/// As in kernels/megakernel/megakernel.cl.
constexpr std::int64_t words_per_counter = 32;
constexpr std::int64_t own_counters = 3;
/// That lets four groups share a compute unit.
constexpr std::int64_t fewest_registers = 128;

struct MegakernelParameters {
    Code stage_table;
    Literal tickets, phases, groups, units, body_bytes;

    static constexpr std::string_view file = "megakernel/megakernel.cl";
    static void fields(auto& self, auto&& field) {
        field("STAGE_TABLE", self.stage_table);
        field("TICKETS", self.tickets);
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
    for (std::size_t index = 0; index < source.pointers.size() + source.size_count; ++index) {
        taking += fmt::format("    TAKE(pointer_{});\n", index);
        pointers += index < source.pointers.size()
                        ? fmt::format("(global {}*)pointer_{}, ", source.pointers[index].type, index)
                        : fmt::format("(index_t)pointer_{}, ", index);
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

}  // namespace

std::int64_t most_stage_local_bytes(const DeviceProfile& device) {
    constexpr std::int64_t half_of_hoppers = 112 << 10;
    constexpr std::int64_t own_bytes = 8 * (2 + most_megakernel_bases);
    return std::min(half_of_hoppers, most_local_bytes(device) - own_bytes);
}

bool can_be_stage(const KernelPlan& plan, const DeviceProfile& device) {
    const KernelSource& source = plan.source;
    return source.items == megakernel_items && source.local_bytes <= most_stage_local_bytes(device) &&
           std::ranges::none_of(plan.sizes, &Dimension::is_constant) && plan.tiles.is_constant() &&
           plan.workspace_bytes.is_constant() &&
           source.pointers.size() + source.size_count <= most_stage_pointers;
}

KernelPlan plan_megakernel(const std::vector<MegakernelStage>& stages, const std::vector<bool>& is_written,
                           const DeviceProfile& device) {
    KernelPlan plan;
    KernelSource& megakernel = plan.source;
    megakernel = {.family = "chain", .files = {MegakernelParameters::file}, .items = megakernel_items};
    megakernel.preamble = once("gate", quoted_file("megakernel/gate.cl"));

    std::vector<std::string> bodies;
    std::string cases;
    std::string table;
    std::vector<std::int64_t> phase_tiles(stages.back().phase + 1);
    std::int64_t tickets = 0;
    std::size_t pointers = 0;
    std::int64_t body_bytes = 0;
    std::int64_t most_resident = INT64_MAX;
    for (auto [stage, addresses, phase] : stages) {
        const KernelSource& source = stage->source;
        for (const Dimension& size : stage->sizes) {
            if (!contains(plan.sizes, size)) plan.sizes.push_back(size);
            addresses.push_back(
                {is_written.size() + (std::ranges::find(plan.sizes, size) - plan.sizes.begin())});
        }
        const StageBody body = stage_body(source);
        if (!contains(bodies, body.name)) {
            megakernel.preamble += once(body.name, body.text + entry_of(source, body.name));
            cases += fmt::format("    case {}: PASTE_STAGE({}); break;\n", bodies.size(), body.name);
            bodies.push_back(body.name);
        }
        const std::int64_t tiles = stage->tiles.value();
        table += fmt::format("    {{{}, {}, {}, {}, {}, {{{}}}, {{{}}}}},\n", tickets, tickets + tiles,
                             phase == 0 ? 0 : phase_tiles[phase - 1], phase,
                             std::ranges::find(bodies, body.name) - bodies.begin(),
                             join(map(addresses, [](auto& each) { return std::to_string(each.base); })),
                             join(map(addresses, [](auto& each) { return std::to_string(each.offset); })));
        tickets += tiles;
        pointers = std::max(pointers, addresses.size());
        phase_tiles[phase] += tiles;
        plan.operations = plan.operations + stage->operations;
        body_bytes = std::max(body_bytes, round_up(source.local_bytes, 8));
        megakernel.needs_sm_90a |= source.needs_sm_90a;
        if (source.resident_groups > 0) most_resident = std::min(most_resident, source.resident_groups);
    }

    megakernel.local_bytes = body_bytes + 8 * (1 + std::ssize(is_written) + std::ssize(plan.sizes));
    megakernel.size_count = plan.sizes.size();
    megakernel.resident_groups = std::min(
        most_resident, resident_groups(device, megakernel_items, fewest_registers, megakernel.local_bytes));
    const std::int64_t groups = device.compute_units * megakernel.resident_groups;
    const std::string table_name = fmt::format("stages_{:016x}", std::hash<std::string>{}(table));
    megakernel.preamble +=
        once(table_name, fmt::format("constant Stage {}[] = {{\n{}}};\n", table_name, table));
    megakernel.definitions = definitions_of(MegakernelParameters{.stage_table = table_name,
                                                                 .tickets = tickets,
                                                                 .phases = phase_tiles.size(),
                                                                 .groups = groups,
                                                                 .units = device.compute_units,
                                                                 .body_bytes = body_bytes});
    std::string bases = numbered_lines(is_written.size(), "    bases[{0}] = (ulong)base_{0};\n");
    for (std::size_t size = 0; size < plan.sizes.size(); ++size)
        bases += fmt::format("    bases[{}] = size_{};\n", is_written.size() + size, size);
    megakernel.definitions += fmt::format(R"(
#define PASS_POINTER(number) PASS(pointer_##number, bases[stage->bases[number]] + stage->offsets[number])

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
                                          bases, numbered_lines(pointers, "    PASS_POINTER({});\n"), cases);
    for (const bool written : is_written)
        megakernel.pointers.push_back({fmt::format("base_{}", megakernel.pointers.size()), "uchar", written});
    megakernel.pointers.push_back({"counters", "uint", true});
    megakernel.pointers.push_back({"fault", "uint", true});
    plan.counters = words_per_counter * (own_counters + phase_tiles.size()) + device.compute_units;
    plan.tiles = groups;
    return plan;
}

}  // namespace clarion
