#include "kernel_selector/chain_source.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/program_source.hpp"
#include "kernels/embedded.hpp"

namespace clarion {
namespace {

/// As in kernels/gate.cl.
constexpr std::size_t most_stage_pointers = 12;
/// That lets four groups share a compute unit.
constexpr std::int64_t fewest_registers = 128;

/// Several chains in one program may share the text.
std::string once(std::string_view name, std::string_view text) {
    return fmt::format("#ifndef HAS_{0}\n#define HAS_{0}\n{1}#endif\n", name, text);
}

/// The kernel whose code is pasted into the chain; see kernels/gate.cl.
std::string entry_of(const KernelSource& source, const std::string& name) {
    std::string taking;
    std::string pointers;
    for (std::size_t index = 0; index < source.pointers.size(); ++index) {
        taking += fmt::format("    TAKE(pointer_{});\n", index);
        pointers += fmt::format("(global {}*)pointer_{}, ", source.pointers[index].type, index);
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

bool can_be_stage(const KernelPlan& plan) {
    const KernelSource& source = plan.source;
    return source.items == chain_items && source.local_bytes <= chain_local_bytes && plan.sizes.empty() &&
           plan.tiles.is_constant() && source.pointers.size() <= most_stage_pointers;
}

KernelPlan plan_chain(const std::vector<ChainStage>& stages, const std::vector<bool>& is_written,
                      const DeviceFacts& device) {
    KernelPlan plan;
    KernelSource& chain = plan.source;
    chain = {.family = "chain", .files = {"chain.cl"}, .items = chain_items};
    chain.preamble = once("gate", kernel_file("gate.cl"));

    std::vector<std::string> bodies;
    std::string cases;
    std::string table;
    std::vector<std::int64_t> phase_tiles(stages.back().phase + 1);
    std::int64_t tickets = 0;
    std::size_t pointers = 0;
    std::int64_t body_bytes = 0;
    std::int64_t most_resident = INT64_MAX;
    for (const auto& [stage, addresses, phase] : stages) {
        const KernelSource& source = stage->source;
        const StageBody body = stage_body(source);
        if (!contains(bodies, body.name)) {
            chain.preamble += once(body.name, body.text + entry_of(source, body.name));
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
        chain.needs_sm_90a |= source.needs_sm_90a;
        if (source.resident_groups > 0) most_resident = std::min(most_resident, source.resident_groups);
    }

    chain.local_bytes = body_bytes + 8 * (1 + std::ssize(is_written));
    chain.resident_groups =
        std::min(most_resident, resident_groups(device, chain_items, fewest_registers, chain.local_bytes));
    const std::int64_t groups = device.compute_units * chain.resident_groups;
    const std::string table_name = fmt::format("stages_{:016x}", std::hash<std::string>{}(table));
    chain.preamble += once(table_name, fmt::format("constant Stage {}[] = {{\n{}}};\n", table_name, table));
    chain.definitions =
        fmt::format(R"(#define STAGE_TABLE {}
#define TICKETS {}
#define PHASES {}
#define GROUPS {}
#define UNITS {}
#define BODY_BYTES {}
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
                    table_name, tickets, phase_tiles.size(), groups, device.compute_units, body_bytes,
                    numbered_lines(is_written.size(), "    bases[{0}] = (ulong)base_{0};\n"),
                    numbered_lines(pointers, "    PASS_POINTER({});\n"), cases);
    for (const bool written : is_written)
        chain.pointers.push_back({fmt::format("base_{}", chain.pointers.size()), "uchar", written});
    chain.pointers.push_back({"counters", "uint", true});
    chain.pointers.push_back({"fault", "uint", true});
    plan.counters = 32 * (3 + phase_tiles.size()) + device.compute_units;
    plan.tiles = groups;
    return plan;
}

}  // namespace clarion
