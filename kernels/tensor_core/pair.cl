// Two 1 x 1 convolutions of ROWS pixels, the second of which takes the first one's result from registers. If
// it KEEPS_MIDDLE, that is stored as well. Follows blocks.cl.

#define HALVES (BANDS * 2)
#define PART_ROW(part) (tile * TILE_ROWS + BAND_ROW(part / 2) + part % 2 * 8 + LANE / 4)
// Rows beyond the edge repeat the last one, and are not stored.
#define NEAREST_ROW(part) min(PART_ROW(part), (index_t)ROWS - 1)

FUNCTION void fetch_step(PARAMETERS, index_t tile, int step, ExpansionOperands* operands) {
    UNROLL
    for (int part = 0; part < HALVES; ++part)
        operands[part] =
            fetch_expansion(ARGUMENTS, NEAREST_ROW(part), NEAREST_CHANNEL(step * 32 + OWN_CHANNEL));
}

FUNCTION void expand(PARAMETERS, index_t tile, int step, uint4 inputs[][DEPTH_BLOCKS],
                     const ExpansionOperands* operands, uint4* results, local const uchar* stage) {
    float sums[BANDS][16] = {0};
    UNROLL
    for (int block = 0; block < DEPTH_BLOCKS; ++block) {
        const Weights weights = load_weights(stage + block * 32 * 64);
        UNROLL
        for (int band = 0; band < BANDS; ++band)
            multiply_block(sums[band], inputs[band * 2][block], inputs[band * 2 + 1][block], weights);
    }
    const int channel = step * 32 + OWN_CHANNEL;
    UNROLL
    for (int part = 0; part < HALVES; ++part) {
        results[part] =
            if_present(finish_expansion(block_results(sums[part / 2], part % 2, 0), operands[part]), channel);
#if KEEPS_MIDDLE
        if (PART_ROW(part) < ROWS && HAS_CHANNEL(channel))
            STORED(MIDDLE_TYPE, 8, middle + MIDDLE_AT(0, PART_ROW(part), channel)) = results[part];
#endif
    }
}

FUNCTION void run_tile(PARAMETERS, index_t tile, local uchar* scratch) {
    fill_ring(ARGUMENTS, 0, scratch);
    uint4 inputs[HALVES][DEPTH_BLOCKS] = {0};
    UNROLL
    for (int i = 0; i < HALVES * DEPTH_BLOCKS; ++i) {
        const int part = i / DEPTH_BLOCKS, depth = i % DEPTH_BLOCKS * 32 + OWN_CHANNEL;
        if (depth < DEPTH)
            inputs[part][i % DEPTH_BLOCKS] =
                STORED(INPUT_TYPE, 8, input + INPUT_AT(0, NEAREST_ROW(part), depth));
    }
    // A residual would otherwise come from memory in small pieces, and too late.
    UNROLL
    for (int part = 0; part < HALVES; ++part)
        for (int channel = LANE % 4 * 64; channel < CHANNELS; channel += 4 * 64) {
            PREFETCH_EXPANSION(0, NEAREST_ROW(part), channel)
        }
    ExpansionOperands operands[HALVES];
    fetch_step(ARGUMENTS, tile, 0, operands);

    float sums[BANDS][BAND_SUMS] = {0};
    NO_UNROLL
    for (int step = 0; step < STEPS; ++step) {
        begin_step(ARGUMENTS, 0, step, scratch);
        uint4 lefts[HALVES];
        expand(ARGUMENTS, tile, step, inputs, operands, lefts, STAGE(step));
        fetch_step(ARGUMENTS, tile, min(step + 1, STEPS - 1), operands);
        project(sums, lefts, STAGE(step));
    }
    UNROLL
    for (int i = 0; i < HALVES * BLOCKS; ++i) {
        const int part = i / BLOCKS, column = BLOCK_COLUMN(i % BLOCKS);
        if (PART_ROW(part) < ROWS && (COLUMNS % 32 == 0 || column < COLUMNS))
            store_result(ARGUMENTS, 0, PART_ROW(part), column,
                         block_results(sums[part / 2], part % 2, i % BLOCKS));
    }
}
