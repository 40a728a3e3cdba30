// A group for each strand of a scatter. Follows scatter_steps.cl.

FUNCTION void run_tile(PARAMETERS, index_t strand, local uchar* scratch) {
    UNROLL
    for (int step = 0; step < STEPS; ++step) {
        if (step > 0) barrier(CLK_GLOBAL_MEM_FENCE);
        take_step(ARGUMENTS, step, strand, 0, STRAND_LENGTH(step));
    }
}
