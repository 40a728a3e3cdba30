// The steps of a team. The file before this one says how it multiplies:
//     hold_weights     once, before anything but the weights may be read
//     send_outputs     begins an exchange, with a value for each cell
//     find_products    ends it, and leaves PRODUCTS [SHARES][sequence][PITCH] of the weights and those values

#define LAST_NUMBER(tile) counters[TEAMS * TEAM_WORDS + (tile)]
#define IS_REAL(cell)                                                                                        \
    (HAS_SEAT(cell) && ITEMS_UNIT(member) < HIDDEN && first_sequence + SEAT(cell) < SEQUENCES)

// Gives each cell the products of its gates from `first_gate` on.
FUNCTION void multiply_outputs(PARAMETERS, Member* member, const Held* held, int first_gate, Gates* own,
                               local uchar* scratch) {
    find_products(ARGUMENTS, member, held, scratch);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_CELLS(cell) {
        local const float* products = PRODUCTS + (HAS_SEAT(cell) ? SEAT(cell) : 0) * PITCH + ITEM % UNITS;
        UNROLL
        for (int gate = first_gate; gate < GATES; ++gate) {
            own[cell].products[gate] = products[gate * UNITS];
            UNROLL
            for (int share = 1; share < SHARES; ++share)
                own[cell].products[gate] += products[share * TILE_SEQUENCES * PITCH + gate * UNITS];
        }
    }
}

// Cells beyond the last unit or sequence take no step, and so stay 0. They read what the last one does, so
// that no branch keeps the loads of an item's cells apart.
FUNCTION void run_sequences(PARAMETERS, index_t first_sequence, Member* member, const Held* held,
                            local uchar* scratch) {
    const int unit = member->direction * HIDDEN + min(ITEMS_UNIT(member), HIDDEN - 1);
    index_t longest = 0, sequences[CELLS], ends[CELLS];
    for (int seat = 0; seat < TILE_SEQUENCES; ++seat)
        longest = max(longest, length_of(ARGUMENTS, min(first_sequence + seat, (index_t)SEQUENCES - 1)));
    float2 states[CELLS];
    float outputs[CELLS];
    FOR_CELLS(cell) {
        sequences[cell] = min(first_sequence + SEAT(cell), (index_t)SEQUENCES - 1);
        ends[cell] = IS_REAL(cell) ? length_of(ARGUMENTS, sequences[cell]) : 0;
        states[cell] = IS_REAL(cell) ? first_state(ARGUMENTS, sequences[cell], unit) : 0;
        outputs[cell] = states[cell].x;
    }
    FOR_CELLS(cell) {
        if (IS_REAL(cell)) clear_rest(ARGUMENTS, ends[cell], sequences[cell], unit);
    }

    if (longest > 0) send_outputs(member, outputs, scratch);
    NO_UNROLL
    for (index_t count = 0; count < longest; ++count) {
        Gates own[CELLS];
        index_t steps[CELLS];
        FOR_CELLS(cell) {
            steps[cell] = count < ends[cell] ? STEP_OF(unit, count, ends[cell]) : 0;
            read_given(ARGUMENTS, steps[cell], sequences[cell], unit, own + cell);
        }
        multiply_outputs(ARGUMENTS, member, held, 0, own, scratch);
#if RESETS_BEFORE
        FOR_CELLS(cell) outputs[cell] = count < ends[cell] ? reset_gate(own + cell) * states[cell].x : 0;
        send_outputs(member, outputs, scratch);
        multiply_outputs(ARGUMENTS, member, held, 2, own, scratch);
#endif
        FOR_CELLS(cell) {
            const float2 next = next_state(ARGUMENTS, unit, own + cell, states[cell]);
            states[cell] = count < ends[cell] ? next : 0;
            outputs[cell] = states[cell].x;
        }
        // The others wait for the outputs, and nobody for the results.
        if (count + 1 < longest) send_outputs(member, outputs, scratch);
        FOR_CELLS(cell) {
            if (count < ends[cell]) store_state(ARGUMENTS, steps[cell], sequences[cell], unit, states[cell]);
        }
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    const int team = tile / TEAM_GROUPS;
    Member member = {counters + team * TEAM_WORDS, team % DIRECTIONS, tile % TEAM_GROUPS * UNITS,
                     LAST_NUMBER(tile) + 1};
    Held held;
    hold_weights(ARGUMENTS, &member, &held, scratch);
    AWAIT_INPUTS();

    NO_UNROLL
    for (index_t block = team / DIRECTIONS; block * TILE_SEQUENCES < SEQUENCES; block += TEAMS / DIRECTIONS)
        run_sequences(ARGUMENTS, block * TILE_SEQUENCES, &member, &held, scratch);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) LAST_NUMBER(tile) = member.number - 1;
}
