// A recurrent cell on TEAMS of TEAM_GROUPS groups that wait for each other. A team takes one direction, and
// TILE_SEQUENCES sequences at a time. Each of its groups has UNITS units, and an item keeps the states of one
// unit in several of those sequences, its cells. Before each step the groups exchange their outputs, through
// the team's TEAM_WORDS of `counters`. The numbers of those exchanges go on from launch to launch.
//
// Follows cell.cl and patience.cl. One of floats.cl, mma_sync.cl and ring.cl multiplies, and steps.cl ends
// the kernel.

// The group's rows of the weights are [gate][unit].
#define OWN_ROWS (GATES * UNITS)
#define CELLS CEIL_DIVIDE(UNITS* TILE_SEQUENCES, ITEMS)
#define FOR_CELLS(cell)                                                                                      \
    UNROLL                                                                                                   \
    for (int cell = 0; cell < CELLS; ++cell)
// Which of the team's sequences a cell belongs to.
#define SEAT(cell) ((cell) * (ITEMS / UNITS) + ITEM / UNITS)
#define HAS_SEAT(cell) (UNITS * TILE_SEQUENCES % ITEMS == 0 || SEAT(cell) < TILE_SEQUENCES)

typedef struct {
    global uint* words;
    int direction, first_unit;
    // Of the exchange under way.
    uint number;
} Member;

#define ITEMS_UNIT(member) ((member)->first_unit + ITEM % UNITS)

// Where in `weights` one of the group's rows begins. Those beyond the last unit or gate repeat it.
FUNCTION index_t own_row_at(PARAMETERS, const Member* member, int row) {
    const int unit = min(member->first_unit + row % UNITS, HIDDEN - 1);
    return WEIGHTS_AT(ROW_OF(min(row / UNITS, GATES - 1), member->direction * HIDDEN + unit), 0);
}

#define CHUNK (16 / (int)sizeof(WEIGHTS_TYPE))

// Sixteen bytes of a row, with zeros beyond its end.
FUNCTION uint4 read_chunk(PARAMETERS, index_t row_at, int column) {
    if (HIDDEN % CHUNK == 0) return column < HIDDEN ? *(global const uint4*)(weights + row_at + column) : 0;
    union {
        WEIGHTS_TYPE elements[CHUNK];
        uint4 words;
    } chunk;
    UNROLL
    for (int i = 0; i < CHUNK; ++i)
        chunk.elements[i] = column + i < HIDDEN ? weights[row_at + column + i] : 0;
    return chunk.words;
}
