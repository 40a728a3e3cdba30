// Hopper's mbarriers in local memory, on which producers, TMA and consumers hand stages to each other. A
// barrier completes a phase when all arrivals, and all announced bytes, are in. Follows copy_ptx.cl.

// A ring of STAGES, each of STAGE_BYTES, starts the local memory. Its barriers follow it.
#define FILLED(stage) (SHARED(scratch) + STAGES * STAGE_BYTES + (stage) * 8)
#define EMPTIED(stage) FILLED(STAGES + (stage))

typedef struct {
    uint stage, lap;
} Cursor;

FUNCTION Cursor advance(Cursor cursor, uint steps) {
    const uint stage = cursor.stage + steps % STAGES;
    const Cursor advanced = {stage < STAGES ? stage : stage - STAGES,
                             (cursor.lap + steps / STAGES + (stage >= STAGES)) & 1};
    return advanced;
}

FUNCTION void set_up_barrier(uint barrier, uint arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

FUNCTION void arrive(uint barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives in the background, once all copies that this item has begun have ended.
FUNCTION void arrive_after_copies(uint barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

FUNCTION void arrive_and_expect(uint barrier, uint bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

#define TEXT_OF_TOKEN(token) #token
#define TEXT_OF(macro) TEXT_OF_TOKEN(macro)

// Waits for the end of a phase, given as even or odd. On a new barrier, the odd one has just ended.
// It is one statement, so that the compiler sees no branch between the multiplications around it.
FUNCTION void await_phase(uint barrier, uint parity, global uint* fault) {
    asm volatile("{ .reg .pred ready; .reg .s64 start, now;\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 ready, [%0], %1; @ready bra DONE;\n"
                 "mov.u64 start, %%clock64;\n"
                 "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 ready, [%0], %1; @ready bra DONE;\n"
                 "mov.u64 now, %%clock64; sub.s64 now, now, start;\n"
                 "setp.lt.s64 ready, now, " TEXT_OF(PATIENCE_CYCLES) "; @ready bra AGAIN;\n"
                                                                     "st.global.u32 [%2], 1; exit;\n"
                                                                     "DONE: }" ::"r"(barrier),
                 "r"(parity), "l"(fault)
                 : "memory");
}
