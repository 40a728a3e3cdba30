// Runs several dependent kernels, the stages, in one launch. Each group draws a ticket, runs that tile, and
// draws again. Tickets are in the order of the stages, so a group waits only for tiles that a running group
// holds: the GROUPS need not all be resident, and other launches may share the device.
//
// Stages that do not depend on each other form a phase, and a phase waits for all tiles of the one before.
// `counters` has the next ticket, and then the finished tiles of each of PHASES, one to a cache line.
// STAGE_TABLE describes the stages, and `run_body` calls one's `run_tile`. Follows gate.cl.

#define FINISHED(phase) (counters + ((phase) + 1) * 32)

FUNCTION uint draw_ticket(PARAMETERS, local uint* drawn) {
    // Not in the first warp, which may still be waiting for the group's stores to arrive.
    if (ITEM == 32) *drawn = atomic_inc(counters);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *drawn;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    constant Stage* stage = STAGE_TABLE;
    uint ticket;
    while ((ticket = draw_ticket(ARGUMENTS, (local uint*)(scratch + BODY_BYTES))) < TICKETS) {
        while (ticket >= stage->end_ticket) ++stage;
        const Gate gate = {FINISHED(stage->phase - 1), stage->awaited_tiles, fault};
        run_body(ARGUMENTS, stage, gate, ticket - stage->first_ticket, scratch);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (ITEM == 0 && stage->phase < PHASES - 1) signal_finished(FINISHED(stage->phase));
    }
    // Each group draws one ticket too many, so the last of those finds all others done.
    if (ticket == TICKETS + GROUPS - 1)
        for (int phase = ITEM - 1; phase < PHASES; phase += ITEMS) *FINISHED(phase) = 0;
}
