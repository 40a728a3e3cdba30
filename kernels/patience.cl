// For groups that wait for each other by looking at global memory.

// True if a wait should end after so many looks, of a few hundred cycles each. Once one group has given up,
// the others follow soon.
FUNCTION bool gives_up(PARAMETERS, int looks) {
    if (looks % 1024 != 0 || (looks < PATIENCE_CYCLES / 1000 && !*(global volatile uint*)fault)) return false;
    *fault = 1;
    return true;
}
