// A scatter that adds. Atomic sums of floats would differ from run to run, so each place sums integers of 64
// bits, in two words. If the updates are floats, a first pass finds each place's largest, which sets the
// unit. Follows scatter_notes.cl.

#define LOW(notes) WORD(notes, 0)
#define HIGH(notes) WORD(notes, 1)

FUNCTION void add_term(PARAMETERS, Notes notes, ulong term) {
    const uint low = term, before = atomic_add(LOW(notes), low), high = (term >> 32) + (before + low < low);
    if (WORDS > 1 && high != 0) atomic_add(HIGH(notes), high);
}

FUNCTION long sum_of(PARAMETERS, Notes notes) { return upsample(WORDS > 1 ? *HIGH(notes) : 0, *LOW(notes)); }

#if PASSES == 1
FUNCTION void note_update(PARAMETERS, int pass, Notes notes, index_t line, index_t update) {
    add_term(ARGUMENTS, notes, UPDATE(line, update));
}

FUNCTION SCALAR result_of(PARAMETERS, Notes notes, index_t line, index_t place) {
    return (ulong)ELEMENT(line, place) + sum_of(ARGUMENTS, notes);
}
#else
// The bits of the largest magnitude. Where that is not finite, LOW has a bit for each sign of infinity, and
// both for a NaN.
#define PEAK(notes) WORD(notes, 2)

// The power of two at which all updates together would just fit.
FUNCTION int unit_of(PARAMETERS, uint peak) {
    return (int)(peak >> 23) - 126 - ((int)clz((ulong)UPDATES) - 1);
}

FUNCTION void note_update(PARAMETERS, int pass, Notes notes, index_t line, index_t update) {
    const float value = UPDATE(line, update);
    if (pass == 0) {
        atomic_max(PEAK(notes), as_uint(value) & 0x7fffffff);
    } else if (isfinite(as_float(*PEAK(notes)))) {
        add_term(ARGUMENTS, notes, convert_long_rte(ldexp(value, -unit_of(ARGUMENTS, *PEAK(notes)))));
    } else if (!isfinite(value)) {
        atomic_or(LOW(notes), isnan(value) ? 3 : value > 0 ? 1 : 2);
    }
}

FUNCTION SCALAR result_of(PARAMETERS, Notes notes, index_t line, index_t place) {
    const uint peak = *PEAK(notes);
    const long sum = sum_of(ARGUMENTS, notes);
    const float element = ELEMENT(line, place);
    if (!isfinite(as_float(peak))) return element + (sum == 1 ? INFINITY : sum == 2 ? -INFINITY : NAN);
    return sum == 0 ? element : element + ldexp((float)sum, unit_of(ARGUMENTS, peak));
}
#endif
