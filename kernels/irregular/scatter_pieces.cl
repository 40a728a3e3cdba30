// Spreads the long strands of a scatter over the device, in pieces of PIECE. Follows scatter_steps.cl and
// tickets.cl.

#define TICKETS(step) ((uint)(STRANDS * CEIL_DIVIDE(STRAND_LENGTH(step), PIECE)))

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uint ticket = draw_ticket(ARGUMENTS, scratch);
    int step = 0;
    uint earlier = 0;
    for (; step < STEPS - 1 && ticket >= earlier + TICKETS(step); ++step) earlier += TICKETS(step);
    await_tickets(ARGUMENTS, earlier);
    take_step(ARGUMENTS, step, (ticket - earlier) % (uint)STRANDS, (ticket - earlier) / (uint)STRANDS, PIECE);
    finish_ticket(ARGUMENTS, 2 * TICKETS(0) + PASSES * TICKETS(1));
}
