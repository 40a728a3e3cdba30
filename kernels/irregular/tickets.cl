// Steps that depend on each other, in one launch on NVIDIA's cards. A group draws a ticket for one piece of
// one step, and waits until all tickets of the earlier steps are finished. Those are held by groups that run
// already. All items call each function.

#define DRAWN counters
#define FINISHED ((volatile global uint*)counters + 32)
#define TICKET_COUNTERS 64
// Each takes a few hundred cycles.
#define MOST_LOOKS (PATIENCE_CYCLES / 1000)

FUNCTION void fence_device(void) { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

FUNCTION uint draw_ticket(PARAMETERS, local uchar* scratch) {
    if (ITEM == 0) *(local uint*)scratch = atomic_inc(DRAWN);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *(local uint*)scratch;
}

FUNCTION void await_tickets(PARAMETERS, uint count) {
    for (int looks = 0; ITEM == 0 && *FINISHED < count; ++looks) {
        asm volatile("nanosleep.u32 200;");
        if (looks > MOST_LOOKS || *(volatile global uint*)fault) {
            *fault = 1;
            break;
        }
    }
    if (ITEM == 0) fence_device();
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
}

// The last of so many sets the counters back to 0. True for one of its items.
FUNCTION bool finish_ticket(PARAMETERS, uint count) {
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    if (ITEM > 0) return false;
    fence_device();
    const bool is_last = atomic_inc(FINISHED) == count - 1;
    if (is_last) *DRAWN = *FINISHED = 0;
    return is_last;
}
