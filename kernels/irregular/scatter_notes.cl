// For scatters whose lanes share the UPDATES. They note them with atomics, in WORDS for each place that start
// as 0, and in such a way that any timing gives one result. Lanes go along a line, or ACROSS the lines where
// those lie side by side. Follows lines.cl.
//
// The next file says how, in PASSES over the updates, with
//     void note_update(PARAMETERS, int pass, Notes notes, index_t line, index_t update)
//     SCALAR result_of(PARAMETERS, Notes notes, index_t line, index_t place)

typedef struct {
    volatile global uint* first;
} Notes;

#define WORD(notes, word) ((notes).first + (word) * (ACROSS ? (long)LINES * LENGTH : 1))
#define UPDATE(line, update) READ_UPDATES(UPDATES_AT(line, update))

FUNCTION Notes notes_of(PARAMETERS, long line, long place) {
    const Notes notes = {(global uint*)partials +
                         (ACROSS ? place * LINES + line : (line * LENGTH + place) * WORDS)};
    return notes;
}
