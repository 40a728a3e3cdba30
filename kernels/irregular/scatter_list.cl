// A scatter whose result depends on the order of the updates. Each place notes them in a linked list, as
// they arrive, and sorts it before it combines them. A link is an update's number, counting from 1, or 0 at
// the end. Follows scatter_notes.cl.

// The updates' links lie behind the notes.
#define NEXT(link)                                                                                           \
    ((volatile global uint*)partials)[(long)LINES * LENGTH + (ACROSS ? ((link) - 1L) * LINES + line          \
                                                                     : (long)line * UPDATES + (link) - 1)]
// To sort a longer list would take more loads than to look at every index.
#define LONGEST_LIST (UPDATES / 64 + 8)

FUNCTION void note_update(PARAMETERS, int pass, Notes notes, index_t line, index_t update) {
    const uint link = (uint)update + 1;
    NEXT(link) = atomic_xchg(WORD(notes, 0), link);
}

// A radix sort, by each bit in which the links differ. Returns the new head.
FUNCTION uint sort_list(PARAMETERS, index_t line, uint head, uint differing) {
    for (; differing != 0; differing &= differing - 1) {
        const uint bit = differing & -differing;
        uint heads[2] = {0, 0}, tails[2] = {0, 0};
        for (uint link = head; link != 0; link = NEXT(link)) {
            const bool side = link & bit;
            if (tails[side] == 0)
                heads[side] = link;
            else
                NEXT(tails[side]) = link;
            tails[side] = link;
        }
        NEXT(tails[0]) = heads[1];
        NEXT(tails[1]) = 0;
        head = heads[0];
    }
    return head;
}

FUNCTION SCALAR result_of(PARAMETERS, Notes notes, index_t line, index_t place) {
    const uint head = *WORD(notes, 0);
    uint link = head, differing = 0;
    for (index_t count = 0; link != 0 && count < LONGEST_LIST; ++count, link = NEXT(link))
        differing |= link ^ head;

    SCALAR result = ELEMENT(line, place);
    if (link == 0) {
        for (link = sort_list(ARGUMENTS, line, head, differing); link != 0; link = NEXT(link))
            result = COMBINE(result, UPDATE(line, (index_t)(link - 1)));
    } else {
        for (index_t update = 0; update < UPDATES; ++update)
            if (PLACE_OF(indices[INDICES_AT(line, update)], LENGTH) == place)
                result = COMBINE(result, UPDATE(line, update));
    }
    return result;
}
