// A group for each line of a scatter. Follows scatter_last.cl.

FUNCTION void run_tile(PARAMETERS, index_t line, local uchar* scratch) {
    clear_places(ARGUMENTS, line, 0, LENGTH);
    barrier(CLK_GLOBAL_MEM_FENCE);
    note_updates(ARGUMENTS, line, 0, UPDATES);
    barrier(CLK_GLOBAL_MEM_FENCE);
    fill_places(ARGUMENTS, line, 0, LENGTH);
}
