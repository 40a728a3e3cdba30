// For each of HEADS, attention meets QUERIES with KEYS, both of DEPTH. The softmax of those products, times
// SCALE and plus the mask if it HAS_MASK, weighs the keys' values of COLUMNS. Every tier takes the softmax
// online, so that no matrix of scores is stored. A row whose keys are all masked gives zeros.

#if HAS_MASK
#define MASK_OF(head, row, key) READ_MASK(MASK_AT(head, row, key))
#endif
