// Spreads the long lines of a scatter over the device, in pieces of PIECE. Follows scatter_last.cl and
// tickets.cl.

#define PIECES(length) (LINES * CEIL_DIVIDE(length, PIECE))

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uint first_noting = PIECES(LENGTH), first_filling = first_noting + PIECES(UPDATES);
    const uint ticket = draw_ticket(ARGUMENTS, scratch);
    const int step = (ticket >= first_noting) + (ticket >= first_filling);
    const uint earlier = step == 2 ? first_filling : step == 1 ? first_noting : 0;
    await_tickets(ARGUMENTS, earlier);
    take_step(ARGUMENTS, step, (ticket - earlier) % (uint)LINES, (ticket - earlier) / (uint)LINES, PIECE);
    finish_ticket(ARGUMENTS, first_filling + first_noting);
}
