// How the stages of megakernel.cl are called, and what they wait on. OpenCL C promises no order between the
// groups of a launch, so this needs NVIDIA's instructions. It stands once in a program, before all stages.

#define MOST_STAGE_POINTERS 12
#define MOST_STAGE_SIZES 16

typedef struct {
    // Each is a number of tiles, or ~n for the one that base n holds.
    int tiles, awaited_tiles;
    short phase, body;
    // Each pointer of the stage is an offset from a base, and each of its sizes is a base.
    uchar bases[MOST_STAGE_POINTERS];
    uint offsets[MOST_STAGE_POINTERS];
    uchar sizes[MOST_STAGE_SIZES];
} Stage;

typedef struct {
    global const uint* finished;
    uint awaited;
    global uint* fault;
} Gate;

// The driver's compiler needs a time that grows with the square of a function's length, and calls would
// make its assembler serialise wgmma. So each stage is compiled as a kernel without parameters, whose PTX
// src/device/ptx.cpp then pastes into the megakernel. Arguments pass through named registers.
#define DECLARE_PASSED()                                                                                     \
    asm volatile(".reg .b64 passed_pointer_<12>, passed_size_<16>, passed_tile, passed_scratch, "            \
                 "passed_finished, passed_awaited, passed_fault;")
#define PASS(name, value) asm volatile("mov.b64 passed_" #name ", %0;" ::"l"((ulong)(value)))
#define TAKE(name)                                                                                           \
    ulong name;                                                                                              \
    asm volatile("mov.b64 %0, passed_" #name ";" : "=l"(name))
#define PASTE_STAGE(name) asm volatile("//paste " #name ";" ::: "memory")

FUNCTION void pass_gate(Gate gate) {
    PASS(finished, gate.finished);
    PASS(awaited, gate.awaited);
    PASS(fault, gate.fault);
}

FUNCTION Gate take_gate(void) {
    TAKE(finished);
    TAKE(awaited);
    TAKE(fault);
    const Gate gate = {(global const uint*)finished, awaited, (global uint*)fault};
    return gate;
}

FUNCTION void signal_finished(global uint* finished, uint tiles) {
    asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(finished), "r"(tiles) : "memory");
}

FUNCTION long cycles(void) {
    long now;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(now));
    return now;
}

FUNCTION uint peek(global const uint* counter) {
    uint count;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
    return count;
}

FUNCTION void await_gate(Gate gate) {
    if (ITEM == 0 && gate.awaited > 0) {
        const long start = cycles();
        uint finished;
        while ((finished = peek(gate.finished)) < gate.awaited) {
            // Those who wait should not take the L2 cache from those who work.
            if (finished == 0) asm volatile("nanosleep.u32 200;");
            // Once one group has given up, the others follow soon.
            const long waited = cycles() - start;
            if (waited > PATIENCE_CYCLES / 10000 && (waited > PATIENCE_CYCLES || peek(gate.fault))) {
                *gate.fault = 1;
                break;
            }
        }
        // Acquiring empties the unit's L1 cache, so it is done once.
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(finished) : "l"(gate.finished) : "memory");
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
