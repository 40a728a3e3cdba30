// Finds out whether a group gets LOCAL_WORDS of local memory: each item reads back what another wrote, all
// over it, and counts what is right. It stands alone, without common.cl.

kernel void count_kept_words(global int* count) {
    local int words[LOCAL_WORDS];
    for (int word = get_local_id(0); word < LOCAL_WORDS; word += get_local_size(0)) words[word] = word;
    barrier(CLK_LOCAL_MEM_FENCE);
    int kept = 0;
    for (int word = LOCAL_WORDS - 1 - get_local_id(0); word >= 0; word -= get_local_size(0))
        kept += words[word] == word;
    atomic_add(count, kept);
}
