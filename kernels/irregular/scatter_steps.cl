// The STEPS of a scatter with notes: one clears them, the PASSES make them, and the last stores the results.
// Each goes over STRANDS, which are the lines, or one that runs across them all. Follows scatter_best.cl,
// scatter_sum.cl or scatter_list.cl.

#define STEPS (PASSES + 2)
#define STRANDS (ACROSS ? 1 : LINES)
#define IS_PASS(step) ((step) > 0 && (step) <= PASSES)
#define STRAND_LENGTH(step) ((index_t)(IS_PASS(step) ? UPDATES : LENGTH) * (ACROSS ? LINES : 1))

#define LINE_AT(at) (ACROSS ? (index_t)((uindex_t)(at) % LINES) : strand)
#define POSITION_AT(at) (ACROSS ? (index_t)((uindex_t)(at) / LINES) : (at))
#define NOTES_AT(at) notes_of(ARGUMENTS, LINE_AT(at), POSITION_AT(at))
#define FOR_RANGE(at) _Pragma("unroll 4") for (index_t at = begin + LANE; at < end; at += LANES)

// The lanes share one piece, of that size.
FUNCTION void take_step(PARAMETERS, int step, index_t strand, index_t piece, index_t size) {
    const index_t begin = piece * size, end = min(begin + size, (index_t)STRAND_LENGTH(step));
    if (step == 0) {
        FOR_RANGE(at) {
            for (int word = 0; word < WORDS; ++word) *WORD(NOTES_AT(at), word) = 0;
        }
    } else if (IS_PASS(step)) {
        FOR_RANGE(at) {
            const index_t line = LINE_AT(at), update = POSITION_AT(at);
            const long place = PLACE_OF(indices[INDICES_AT(line, update)], LENGTH);
            if (place >= 0) note_update(ARGUMENTS, step - 1, notes_of(ARGUMENTS, line, place), line, update);
        }
    } else {
        FOR_RANGE(at) {
            const index_t line = LINE_AT(at), place = POSITION_AT(at);
            store_result(ARGUMENTS, 0, line, place, result_of(ARGUMENTS, NOTES_AT(at), line, place));
        }
    }
}
