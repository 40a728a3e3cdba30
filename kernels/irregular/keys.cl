// Turns elements, which are floats if IS_REAL, into unsigned keys of KEY_TYPE that rise as the ranks do: from
// the LARGEST element, or else from the smallest. Both zeros have one key, and so have all NaNs, which count
// as the largest. Follows lines.cl.

#define KEY_BITS (8 * (int)sizeof(KEY_TYPE))
#define SIGN ((KEY_TYPE)1 << (KEY_BITS - 1))

FUNCTION KEY_TYPE key_of(SCALAR value) {
#if IS_REAL
    const KEY_TYPE bits = value == 0 ? 0 : PASTE(as_, KEY_TYPE)(value);
    const KEY_TYPE key = value != value ? ~(KEY_TYPE)0 : bits & SIGN ? ~bits : bits | SIGN;
#else
    const KEY_TYPE key = (KEY_TYPE)value ^ ((SCALAR)-1 < 0 ? SIGN : 0);
#endif
    return LARGEST ? ~key : key;
}
