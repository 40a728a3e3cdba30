// A scatter in which one update prevails in each place: the last, or the last that is an EXTREME, which is 1
// for the maximum and -1 for the minimum. A place notes its number, counting from 1. Follows
// scatter_notes.cl.

// As COMBINE has it: a NaN prevails over all that follow.
FUNCTION bool outlasts(SCALAR earlier, SCALAR later) {
    return (EXTREME > 0 ? earlier > later : earlier < later) || earlier != earlier;
}

FUNCTION void note_update(PARAMETERS, int pass, Notes notes, index_t line, index_t update) {
#if EXTREME == 0
    atomic_max(WORD(notes, 0), (uint)update + 1);
#else
    const SCALAR value = UPDATE(line, update);
    // Each further turn meets a better update.
    for (uint best = 0, seen; (seen = atomic_cmpxchg(WORD(notes, 0), best, (uint)update + 1)) != best;) {
        best = seen;
        const SCALAR other = UPDATE(line, (index_t)(best - 1));
        if (best <= update ? outlasts(other, value) : !outlasts(value, other)) break;
    }
#endif
}

FUNCTION SCALAR result_of(PARAMETERS, Notes notes, index_t line, index_t place) {
    const uint best = *WORD(notes, 0);
    if (best == 0) return ELEMENT(line, place);
    return COMBINE(ELEMENT(line, place), UPDATE(line, (index_t)(best - 1)));
}
