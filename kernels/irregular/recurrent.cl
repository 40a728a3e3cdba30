// Runs a recurrent cell over STEPS steps, with one group for each sequence and the state in local memory.
// The cell is an LSTM (perhaps with COUPLED_GATES), a GRU (perhaps RESET_AFTER), or else a plain RNN; it has
// HIDDEN units and STATES vectors of state. ACTIVATION_0, _1 and _2 are its activations, and CLIP bounds
// their arguments.

#define FOR_UNITS(unit, count) for (int unit = ITEM; unit < (count); unit += ITEMS)
#define BOUNDED(x) (CLIP > 0 ? clamp(x, -CLIP, CLIP) : (x))
#define GIVEN(gate) READ_GATES(GATES_AT(step, sequence, (gate) * HIDDEN + unit))
#define PRODUCT(gate, vector) product(ARGUMENTS, (gate) * HIDDEN + unit, vector)
#if HAS_EXTRA
#define EXTRA(part) READ_EXTRA(EXTRA_AT((part) * HIDDEN + unit))
#else
#define EXTRA(part) 0.0f
#endif

FUNCTION float product(PARAMETERS, int row, local const float* vector) {
    float sum = 0;
    for (int column = 0; column < HIDDEN; ++column)
        sum += READ_WEIGHTS(WEIGHTS_AT(row, column)) * vector[column];
    return sum;
}

FUNCTION float open_gate(float x) {
    x = BOUNDED(x);
    return ACTIVATION_0(x);
}

#if LSTM || GRU
FUNCTION float candidate(float x) {
    x = BOUNDED(x);
    return ACTIVATION_1(x);
}
#endif

// Writes one unit of the next state. `reset` is a GRU's state behind its reset gate.
FUNCTION void advance(PARAMETERS, index_t step, index_t sequence, int unit, local const float* state,
                      local const float* reset, local float* next) {
#if LSTM
    const float before = state[HIDDEN + unit];
    const float admit = open_gate(GIVEN(0) + PRODUCT(0, state) + EXTRA(0) * before);
    const float keep =
        COUPLED_GATES ? 1 - admit : open_gate(GIVEN(2) + PRODUCT(2, state) + EXTRA(2) * before);
    const float memory = keep * before + admit * candidate(GIVEN(3) + PRODUCT(3, state));
    next[unit] = open_gate(GIVEN(1) + PRODUCT(1, state) + EXTRA(1) * memory) * (ACTIVATION_2(memory));
    next[HIDDEN + unit] = memory;
#elif GRU
    const float keep = open_gate(GIVEN(0) + PRODUCT(0, state));
    const float recalled = RESET_AFTER
                               ? open_gate(GIVEN(1) + PRODUCT(1, state)) * (PRODUCT(2, state) + EXTRA(0))
                               : PRODUCT(2, reset);
    next[unit] = keep * state[unit] + (1 - keep) * candidate(GIVEN(2) + recalled);
#else
    next[unit] = open_gate(GIVEN(0) + PRODUCT(0, state));
#endif
}

FUNCTION void run_tile(PARAMETERS, index_t sequence, local uchar* scratch) {
    local float *state = (local float*)scratch, *next = state + STATES * HIDDEN,
                *reset = next + STATES * HIDDEN;
    const index_t length = clamp((long)lengths[LENGTHS_AT(sequence)], 0L, (long)STEPS);
    FOR_UNITS(unit, STATES * HIDDEN) {
        state[unit] = READ_FIRST(FIRST_AT(sequence, unit));
        for (index_t step = length; step < STEPS; ++step) store_result(ARGUMENTS, step, sequence, unit, 0.0f);
    }
    for (index_t count = 0; count < length; ++count) {
        const index_t step = REVERSE ? length - 1 - count : count;
        barrier(CLK_LOCAL_MEM_FENCE);
#if GRU && !RESET_AFTER
        FOR_UNITS(unit, HIDDEN) reset[unit] = open_gate(GIVEN(1) + PRODUCT(1, state)) * state[unit];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        FOR_UNITS(unit, HIDDEN) advance(ARGUMENTS, step, sequence, unit, state, reset, next);
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_UNITS(unit, STATES * HIDDEN) {
            state[unit] = next[unit];
            store_result(ARGUMENTS, step, sequence, unit, next[unit]);
        }
    }
}
