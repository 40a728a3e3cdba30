// Runs a recurrent cell over STEPS steps, with one group for each sequence and the state in local memory.
// The cell is an LSTM (perhaps with COUPLED_GATES), a GRU (perhaps RESET_AFTER), or else a plain RNN; it has
// HIDDEN units and STATES vectors of state. ACTIVATION_0, _1 and _2 are its activations, and CLIP bounds
// their arguments.
//
// A step first multiplies the state by the weights, an item taking ROW_WIDTH rows and one of SHARES of the
// columns. Those products lie in local memory too if it HOLDS_PRODUCTS, and else in `partials`.

#define FOR_UNITS(unit, count) for (int unit = ITEM; unit < (count); unit += ITEMS)
#define BOUNDED(x) (CLIP > 0 ? clamp(x, -CLIP, CLIP) : (x))
#define GIVEN(gate) READ_GATES(GATES_AT(step, sequence, (gate) * HIDDEN + unit))
#define PRODUCT(gate) product_of(products, (gate) * HIDDEN + unit)
#define ROWS ((LSTM ? 4 : GRU ? 3 : 1) * HIDDEN)
#if HOLDS_PRODUCTS
#define PRODUCTS local float*
#define AWAIT_PRODUCTS() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define PRODUCTS global float*
#define AWAIT_PRODUCTS() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#if HAS_EXTRA
#define EXTRA(part) READ_EXTRA(EXTRA_AT((part) * HIDDEN + unit))
#else
#define EXTRA(part) 0.0f
#endif

FUNCTION void multiply_rows(PARAMETERS, int begin, int end, local const float* vector, PRODUCTS products) {
    const int vectors = (end - begin) / ROW_WIDTH;
    for (int task = ITEM; task < vectors * SHARES; task += ITEMS) {
        const int row = begin + task % vectors * ROW_WIDTH, share = task / vectors;
        FLOATS(ROW_WIDTH) sums = 0;
        _Pragma("unroll 4") for (int column = share; column < HIDDEN; column += SHARES) sums +=
            LOAD(WEIGHTS_TYPE, ROW_WIDTH, weights + WEIGHTS_AT(row, column)) * vector[column];
        float lanes[ROW_WIDTH];
        TO_LANES(ROW_WIDTH, sums, lanes);
        UNROLL
        for (int lane = 0; lane < ROW_WIDTH; ++lane) products[share * ROWS + row + lane] = lanes[lane];
    }
    AWAIT_PRODUCTS();
}

FUNCTION float product_of(PRODUCTS products, int row) {
    float sum = 0;
    for (int share = 0; share < SHARES; ++share) sum += products[share * ROWS + row];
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

// Writes one unit of the next state.
FUNCTION void advance(PARAMETERS, index_t step, index_t sequence, int unit, local const float* state,
                      PRODUCTS products, local float* next) {
#if LSTM
    const float before = state[HIDDEN + unit];
    const float admit = open_gate(GIVEN(0) + PRODUCT(0) + EXTRA(0) * before);
    const float keep = COUPLED_GATES ? 1 - admit : open_gate(GIVEN(2) + PRODUCT(2) + EXTRA(2) * before);
    const float memory = keep * before + admit * candidate(GIVEN(3) + PRODUCT(3));
    next[unit] = open_gate(GIVEN(1) + PRODUCT(1) + EXTRA(1) * memory) * (ACTIVATION_2(memory));
    next[HIDDEN + unit] = memory;
#elif GRU
    const float keep = open_gate(GIVEN(0) + PRODUCT(0));
    const float recalled =
        RESET_AFTER ? open_gate(GIVEN(1) + PRODUCT(1)) * (PRODUCT(2) + EXTRA(0)) : PRODUCT(2);
    next[unit] = keep * state[unit] + (1 - keep) * candidate(GIVEN(2) + recalled);
#else
    next[unit] = open_gate(GIVEN(0) + PRODUCT(0));
#endif
}

FUNCTION void run_tile(PARAMETERS, index_t sequence, local uchar* scratch) {
    local float *state = (local float*)scratch, *next = state + STATES * HIDDEN,
                *reset = next + STATES * HIDDEN;
#if HOLDS_PRODUCTS
    PRODUCTS products = reset + HIDDEN;
#else
    PRODUCTS products = partials + sequence * SHARES * ROWS;
#endif
    const index_t length = clamp((long)lengths[LENGTHS_AT(sequence)], 0L, (long)STEPS);
    FOR_UNITS(unit, STATES * HIDDEN) {
        state[unit] = READ_FIRST(FIRST_AT(sequence, unit));
        for (index_t step = length; step < STEPS; ++step) store_result(ARGUMENTS, step, sequence, unit, 0.0f);
    }
    for (index_t count = 0; count < length; ++count) {
        const index_t step = REVERSE ? length - 1 - count : count;
        barrier(CLK_LOCAL_MEM_FENCE);
#if GRU && !RESET_AFTER
        // The candidate's rows meet the state behind its reset gate.
        multiply_rows(ARGUMENTS, 0, 2 * HIDDEN, state, products);
        FOR_UNITS(unit, HIDDEN) reset[unit] = open_gate(GIVEN(1) + PRODUCT(1)) * state[unit];
        barrier(CLK_LOCAL_MEM_FENCE);
        multiply_rows(ARGUMENTS, 2 * HIDDEN, ROWS, reset, products);
#else
        multiply_rows(ARGUMENTS, 0, ROWS, state, products);
#endif
        FOR_UNITS(unit, HIDDEN) advance(ARGUMENTS, step, sequence, unit, state, products, next);
        AWAIT_PRODUCTS();
        FOR_UNITS(unit, STATES * HIDDEN) {
            state[unit] = next[unit];
            store_result(ARGUMENTS, step, sequence, unit, next[unit]);
        }
    }
}
