// Spreads the long lines of a scatter over NVIDIA's cards, in pieces of PIECE. A group draws a ticket for one
// step of one piece, and waits until all tickets of the earlier steps are finished. Those are held by groups
// that run already. Follows scatter_last.cl.

#define DRAWN counters
#define FINISHED ((volatile global uint*)counters + 32)
#define PIECES(length) (LINES * CEIL_DIVIDE(length, PIECE))
// Each takes a few hundred cycles.
#define MOST_LOOKS (PATIENCE_CYCLES / 1000)

FUNCTION void fence_device(void) { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

FUNCTION void await_tickets(PARAMETERS, uint count) {
    for (int looks = 0; *FINISHED < count; ++looks) {
        asm volatile("nanosleep.u32 200;");
        if (looks > MOST_LOOKS || *(volatile global uint*)fault) {
            *fault = 1;
            break;
        }
    }
    fence_device();
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uint first_noting = PIECES(LENGTH), first_filling = first_noting + PIECES(UPDATES);
    if (ITEM == 0) *(local uint*)scratch = atomic_inc(DRAWN);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint ticket = *(local uint*)scratch;
    const bool fills = ticket >= first_filling, notes = !fills && ticket >= first_noting;
    const uint earlier = fills ? first_filling : notes ? first_noting : 0;
    if (ITEM == 0) await_tickets(ARGUMENTS, earlier);
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);

    const index_t line = (ticket - earlier) % (uint)LINES,
                  begin = (index_t)((ticket - earlier) / (uint)LINES) * PIECE;
    const index_t end = min(begin + PIECE, (index_t)(notes ? UPDATES : LENGTH));
    if (fills)
        fill_places(ARGUMENTS, line, begin, end);
    else if (notes)
        note_updates(ARGUMENTS, line, begin, end);
    else
        clear_places(ARGUMENTS, line, begin, end);

    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    if (ITEM > 0) return;
    fence_device();
    if (atomic_inc(FINISHED) == first_filling + first_noting - 1) *DRAWN = *FINISHED = 0;
}
