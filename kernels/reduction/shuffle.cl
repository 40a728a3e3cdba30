// Exchanges between the items of a sub-group of SUB_GROUP, which is 1 on a device that has none.

// The value of the item whose number differs from this one's by `distance`, a power of two below SUB_GROUP.
FUNCTION float shuffled(float value, int distance) {
#if SUB_GROUP == 1
    return value;
#elif defined(__AMDGCN__)
    return as_float(__builtin_amdgcn_ds_bpermute((ITEM % SUB_GROUP ^ distance) * 4, as_int(value)));
#elif !USE_PTX && defined(cl_intel_subgroups)
    return intel_sub_group_shuffle_xor(value, distance);
#else
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(distance));
    return value;
#endif
}
