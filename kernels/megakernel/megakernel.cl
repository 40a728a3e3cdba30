// Runs several dependent kernels, the stages, in one launch. Tickets number their tiles in order.
// Stages that do not depend on each other form a phase, and a phase waits for all tiles of the one before.
//
// The launch begins with a roll call. If all GROUPS answer, they all run at once, and each takes every
// GROUPS-th ticket from its seat on, so that neighbouring tiles go to different compute units. If other work
// holds a part of the device, each group draws one ticket after another. It then waits only for tiles that
// a running group holds, whichever those are.
//
// STAGE_TABLE describes the STAGE_COUNT stages, and `run_body` calls one's `run_tile`. The bases are the
// megakernel's own pointers and sizes. Local memory holds BODY_BYTES for the stages, 8 bytes for SHARE, and
// then the bases. Follows gate.cl.

// Each counter has a cache line of its own. The last group to leave sets them all back to 0.
#define COUNTER(number) (counters + (number) * 32)
#define ROLL COUNTER(0)
#define DRAWN COUNTER(1)
#define LEFT COUNTER(2)
#define FINISHED(phase) COUNTER(3 + (phase))
#define SEATS_TAKEN(unit) (FINISHED(PHASES) + (unit))

#define ROLL_CALL_CYCLES 40000
#define ROLL_CLOSED 0x80000000u

// The group's seat, or -1. All groups agree on which, since a full roll cannot be closed.
FUNCTION int take_seat(PARAMETERS) {
    uint unit;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
    const uint seat = unit < UNITS ? atomic_inc(SEATS_TAKEN(unit)) * UNITS + unit : GROUPS;
    const long start = cycles();
    uint roll = seat < GROUPS ? atomic_inc(ROLL) + 1 : 0;
    while (roll < GROUPS)
        roll =
            cycles() - start < ROLL_CALL_CYCLES ? peek(ROLL) : atomic_cmpxchg(ROLL, roll, roll | ROLL_CLOSED);
    return roll == GROUPS ? seat : -1;
}

// Has one item evaluate `value`, and gives it to all. It is not in the first warp, which may still be
// waiting for the group's stores to arrive.
#define SHARE(value) share(ITEM == 32 ? (value) : 0, (local int*)(scratch + BODY_BYTES))

FUNCTION int share(int value, local int* place) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM == 32) *place = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return *place;
}

FUNCTION int count_of(int tiles, local const ulong* bases) { return tiles >= 0 ? tiles : bases[~tiles]; }

FUNCTION void run_tile(PARAMETERS, index_t group, local uchar* scratch) {
    DECLARE_PASSED();
    local ulong* bases = (local ulong*)(scratch + BODY_BYTES) + 1;
    if (ITEM == 0) list_bases(ARGUMENTS, bases);
    const int seat = SHARE(take_seat(ARGUMENTS));
    // A seated group passes the gate before its first tile of a stage, and reports after its last.
    uint unreported = 0;
    // A ticket is a stage and a tile, counted from that stage's first.
    for (int number = 0, tile = seat;; tile += GROUPS) {
        if (seat < 0) {
            number = 0;
            tile = SHARE(atomic_inc(DRAWN));
        }
        for (int tiles; number < STAGE_COUNT && tile >= (tiles = count_of(STAGE_TABLE[number].tiles, bases));
             ++number)
            tile -= tiles;
        if (number == STAGE_COUNT) break;
        constant Stage* stage = STAGE_TABLE + number;
        const Gate gate = {FINISHED(stage->phase - 1),
                           unreported > 0 ? 0 : count_of(stage->awaited_tiles, bases), fault};
        run_body(bases, stage, gate, tile, scratch);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        ++unreported;
        if (seat >= 0 && tile + GROUPS < count_of(stage->tiles, bases)) continue;
        if (ITEM == 0 && stage->phase < PHASES - 1) signal_finished(FINISHED(stage->phase), unreported);
        unreported = 0;
    }
    if (SHARE(atomic_inc(LEFT)) < GROUPS - 1) return;
    for (int number = ITEM; number < 3 + PHASES; number += ITEMS) *COUNTER(number) = 0;
    for (int unit = ITEM; unit < UNITS; unit += ITEMS) *SEATS_TAKEN(unit) = 0;
}
