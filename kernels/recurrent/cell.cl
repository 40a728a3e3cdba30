// One unit of a recurrent cell, which runs over STEPS steps of SEQUENCES, perhaps in REVERSE. It is an LSTM
// (perhaps with COUPLED_GATES), a GRU (perhaps RESET_AFTER), or else a plain RNN, and has HIDDEN units for
// each of its DIRECTIONS. Those of the second are numbered after the first's, and run the other way.
// ACTIVATION_0, _1 and _2 are its activations, and CLIP bounds their arguments.

#define GATES (LSTM ? 4 : GRU ? 3 : 1)
#define DIRECTION_OF(unit) (DIRECTIONS > 1 && (unit) >= HIDDEN)
#define STEP_OF(unit, count, length) (REVERSE != DIRECTION_OF(unit) ? (length) - 1 - (count) : (count))
// Each direction has so many parts of HIDDEN in the gates, the weights and `extra`.
#define PLACE_OF(parts, part, unit) ((DIRECTION_OF(unit) * ((parts) - 1) + (part)) * HIDDEN + (unit))
#define ROW_OF(gate, unit) PLACE_OF(GATES, gate, unit)
#define MEMORY_OF(unit) (DIRECTIONS * HIDDEN + (unit))
// The last gate's rows of the weights meet the state behind its reset gate, and so take a second product.
#define RESETS_BEFORE (GRU && !RESET_AFTER)
#define BOUNDED(x) (CLIP > 0 ? clamp(x, -CLIP, CLIP) : (x))
#if HAS_EXTRA
#define EXTRA(part) READ_EXTRA(EXTRA_AT(PLACE_OF(LSTM ? 3 : 1, part, unit)))
#else
#define EXTRA(part) 0.0f
#endif

// For each gate, what the input gives it, and the product of its weights with the state. The first is
// as it was stored, since widening it would wait for the load.
typedef struct {
    GATES_TYPE given[4];
    float products[4];
} Gates;

#define GIVEN(gate) WIDEN(GATES_TYPE, 1, own->given[gate])
#define BOTH(gate) (GIVEN(gate) + own->products[gate])

FUNCTION index_t length_of(PARAMETERS, index_t sequence) {
    return clamp((long)lengths[LENGTHS_AT(sequence)], 0L, (long)STEPS);
}

FUNCTION void read_given(PARAMETERS, index_t step, index_t sequence, int unit, Gates* own) {
    UNROLL
    for (int gate = 0; gate < GATES; ++gate)
        own->given[gate] = gates[GATES_AT(step, sequence, ROW_OF(gate, unit))];
}

FUNCTION float open_gate(float x) {
    x = BOUNDED(x);
    return ACTIVATION_0(x);
}

FUNCTION float candidate(float x) {
    x = BOUNDED(x);
    return ACTIVATION_1(x);
}

FUNCTION float reset_gate(const Gates* own) { return open_gate(BOTH(1)); }

// A unit's state is its output and, in an LSTM, its memory.
FUNCTION float2 next_state(PARAMETERS, int unit, const Gates* own, float2 state) {
#if LSTM
    const float admit = open_gate(BOTH(0) + EXTRA(0) * state.y);
    const float keep = COUPLED_GATES ? 1 - admit : open_gate(BOTH(2) + EXTRA(2) * state.y);
    const float memory = keep * state.y + admit * candidate(BOTH(3));
    return (float2)(open_gate(BOTH(1) + EXTRA(1) * memory) * (ACTIVATION_2(memory)), memory);
#elif GRU
    const float keep = open_gate(BOTH(0));
    const float recalled = RESET_AFTER ? reset_gate(own) * (own->products[2] + EXTRA(0)) : own->products[2];
    return (float2)(keep * state.x + (1 - keep) * candidate(GIVEN(2) + recalled), 0);
#else
    return (float2)(open_gate(BOTH(0)), 0);
#endif
}

FUNCTION void store_state(PARAMETERS, index_t step, index_t sequence, int unit, float2 state) {
    store_result(ARGUMENTS, step, sequence, unit, state.x);
    if (LSTM) store_result(ARGUMENTS, step, sequence, MEMORY_OF(unit), state.y);
}

FUNCTION float2 first_state(PARAMETERS, index_t sequence, int unit) {
    return (float2)(READ_FIRST(FIRST_AT(sequence, unit)),
                    LSTM ? READ_FIRST(FIRST_AT(sequence, MEMORY_OF(unit))) : 0);
}

// Stores the zeros beyond a sequence's end.
FUNCTION void clear_rest(PARAMETERS, index_t length, index_t sequence, int unit) {
    NO_UNROLL
    for (index_t step = length; step < STEPS; ++step) store_state(ARGUMENTS, step, sequence, unit, 0);
}
