// A sub-group's operands for one step of its matrix unit, from lines in local memory that are `pitch` bytes
// apart, and their product. All lanes must call these together. Follows the file of an instruction.

#if IS_EMULATED
// A fragment only remembers its lines, so a lane can work out what any other would have loaded.
typedef struct {
    local const uchar* lines;
    int pitch;
} AFragment;
typedef AFragment BFragment;

FUNCTION AFragment load_a(local const uchar* lines, int pitch) {
    const AFragment fragment = {lines, pitch};
    return fragment;
}

FUNCTION BFragment load_b(local const uchar* lines, int pitch) { return load_a(lines, pitch); }

FUNCTION local const uchar* byte_of(AFragment fragment, int2 source, int byte) {
    return fragment.lines + source.x * fragment.pitch + source.y + byte;
}

#if IS_INTEGER
#define ELEMENT_AT(type, address) *(local const type*)(address)
#else
#define ELEMENT_AT(type, address) WIDEN(type, 1, *(local const type*)(address))
#endif

FUNCTION SUMS multiply(AFragment a, BFragment b, SUMS sums) {
    const int a_bytes = sizeof(A_PIECE), b_bytes = sizeof(B_PIECE);
    SUM added[OWN_SUMS] = {0};
    NO_UNROLL
    for (int sum = 0; sum < OWN_SUMS; ++sum) {
        const int2 place = D_PLACE(LANE, sum);
        NO_UNROLL
        for (int byte = 0; byte < 32; byte += sizeof(A_TYPE)) {
            const int2 in_a = A_HOLDER(LANE, place.x, byte), in_b = B_HOLDER(LANE, place.y, byte);
            added[sum] +=
                ELEMENT_AT(A_TYPE, byte_of(a, A_SOURCE(in_a.x, in_a.y / a_bytes), in_a.y % a_bytes)) *
                ELEMENT_AT(B_TYPE, byte_of(b, B_SOURCE(in_b.x, in_b.y / b_bytes), in_b.y % b_bytes));
        }
    }
    return sums + PASTE(vload, OWN_SUMS)(0, added);
}
#else
typedef struct {
    A_PIECE pieces[A_PIECES];
} AFragment;

typedef struct {
    B_PIECE pieces[B_PIECES];
} BFragment;

#define PIECE_AT(type, source) *(local const type*)(lines + (source).x * pitch + (source).y)

FUNCTION AFragment load_a(local const uchar* lines, int pitch) {
    AFragment fragment;
    UNROLL
    for (int i = 0; i < A_PIECES; ++i) fragment.pieces[i] = PIECE_AT(A_PIECE, A_SOURCE(LANE, i));
    return fragment;
}

FUNCTION BFragment load_b(local const uchar* lines, int pitch) {
    BFragment fragment;
    UNROLL
    for (int i = 0; i < B_PIECES; ++i) fragment.pieces[i] = PIECE_AT(B_PIECE, B_SOURCE(LANE, i));
    return fragment;
}

FUNCTION SUMS multiply(AFragment a, BFragment b, SUMS sums) {
    return run_instruction(a.pieces, b.pieces, sums);
}
#endif
