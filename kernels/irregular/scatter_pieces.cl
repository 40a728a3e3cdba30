// Spreads the long lines of a scatter over the device, in pieces of PIECE. Follows scatter_last.cl and
// tickets.cl.

#define PIECES(length) (LINES * CEIL_DIVIDE(length, PIECE))

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const uint first_noting = PIECES(LENGTH), first_filling = first_noting + PIECES(UPDATES);
    const uint ticket = draw_ticket(ARGUMENTS, scratch);
    const bool fills = ticket >= first_filling, notes = !fills && ticket >= first_noting;
    const uint earlier = fills ? first_filling : notes ? first_noting : 0;
    await_tickets(ARGUMENTS, earlier);

    const index_t line = (ticket - earlier) % (uint)LINES,
                  begin = (index_t)((ticket - earlier) / (uint)LINES) * PIECE;
    const index_t end = min(begin + PIECE, (index_t)(notes ? UPDATES : LENGTH));
    if (fills)
        fill_places(ARGUMENTS, line, begin, end);
    else if (notes)
        note_updates(ARGUMENTS, line, begin, end);
    else
        clear_places(ARGUMENTS, line, begin, end);
    finish_ticket(ARGUMENTS, first_filling + first_noting);
}
