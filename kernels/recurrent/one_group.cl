// Runs a recurrent cell with one group for each sequence and direction, and the state in local memory.
//
// A step first multiplies the state by the weights, an item taking ROW_WIDTH rows and one of SHARES of the
// columns. Those products lie in local memory too if it HOLDS_PRODUCTS, and else in `partials`. Follows
// cell.cl.

#define FOR_UNITS(unit) for (int unit = ITEM; unit < HIDDEN; unit += ITEMS)
#define ROWS (GATES * HIDDEN)
#if HOLDS_PRODUCTS
#define PRODUCTS local float*
#define AWAIT_PRODUCTS() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define PRODUCTS global float*
#define AWAIT_PRODUCTS() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

FUNCTION void multiply_rows(PARAMETERS, int direction, int begin, int end, local const float* vector,
                            PRODUCTS products) {
    const int vectors = (end - begin) / ROW_WIDTH;
    for (int task = ITEM; task < vectors * SHARES; task += ITEMS) {
        const int row = begin + task % vectors * ROW_WIDTH, share = task / vectors;
        FLOATS(ROW_WIDTH) sums = 0;
        _Pragma("unroll 4") for (int column = share; column < HIDDEN; column += SHARES) sums +=
            LOAD(WEIGHTS_TYPE, ROW_WIDTH, weights + WEIGHTS_AT(direction * ROWS + row, column)) *
            vector[column];
        float lanes[ROW_WIDTH];
        TO_LANES(ROW_WIDTH, sums, lanes);
        UNROLL
        for (int lane = 0; lane < ROW_WIDTH; ++lane) products[share * ROWS + row + lane] = lanes[lane];
    }
    AWAIT_PRODUCTS();
}

// Of the first `count` gates.
FUNCTION Gates gates_of(PARAMETERS, index_t step, index_t sequence, int direction, int unit, int count,
                        PRODUCTS products) {
    Gates own = {0};
    read_given(ARGUMENTS, step, sequence, direction * HIDDEN + unit, &own);
    UNROLL
    for (int gate = 0; gate < count; ++gate)
        for (int share = 0; share < SHARES; ++share)
            own.products[gate] += products[share * ROWS + gate * HIDDEN + unit];
    return own;
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const index_t sequence = tile / DIRECTIONS, length = length_of(ARGUMENTS, sequence);
    const int direction = tile % DIRECTIONS, first_unit = direction * HIDDEN;
    // The second vector is an LSTM's memory, or what a GRU's reset gate lets through.
    local float *outputs = (local float*)scratch, *seconds = outputs + HIDDEN;
#if HOLDS_PRODUCTS
    PRODUCTS products = seconds + HIDDEN;
#else
    PRODUCTS products = partials + tile * SHARES * ROWS;
#endif
    FOR_UNITS(unit) {
        clear_rest(ARGUMENTS, length, sequence, first_unit + unit);
        const float2 state = first_state(ARGUMENTS, sequence, first_unit + unit);
        outputs[unit] = state.x;
        seconds[unit] = state.y;
    }
    for (index_t count = 0; count < length; ++count) {
        const index_t step = STEP_OF(first_unit, count, length);
        AWAIT_PRODUCTS();
#if RESETS_BEFORE
        multiply_rows(ARGUMENTS, direction, 0, 2 * HIDDEN, outputs, products);
        FOR_UNITS(unit) {
            const Gates own = gates_of(ARGUMENTS, step, sequence, direction, unit, 2, products);
            seconds[unit] = reset_gate(&own) * outputs[unit];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        multiply_rows(ARGUMENTS, direction, 2 * HIDDEN, ROWS, seconds, products);
#else
        multiply_rows(ARGUMENTS, direction, 0, ROWS, outputs, products);
#endif
        FOR_UNITS(unit) {
            const Gates own = gates_of(ARGUMENTS, step, sequence, direction, unit, GATES, products);
            const float2 state =
                next_state(ARGUMENTS, first_unit + unit, &own, (float2)(outputs[unit], seconds[unit]));
            outputs[unit] = state.x;
            seconds[unit] = state.y;
            store_state(ARGUMENTS, step, sequence, first_unit + unit, state);
        }
    }
}
