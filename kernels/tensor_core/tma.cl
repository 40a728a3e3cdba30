// The tensor maps of TMA, Hopper's copy engine, for rows of K_TILE elements of MAP_TYPE with the 128-byte
// swizzle. OpenCL has no call that makes one, so each group writes its own into zeroed memory, and keeps it
// for later launches. Follows wgmma.cl.

// The 128 bytes that the engine reads, and what they were made for.
typedef struct {
    uchar descriptor[128];
    ulong address, rows, row_bytes, depth;
    uchar unused[96];
} TensorMap;

#define SET_FIELD(map, field, type, constraint, value)                                                       \
    asm volatile(SM_90A("tensormap.replace.tile." field ".global.b1024." type " [%0], %1;")::"l"(map),       \
                 constraint(value)                                                                           \
                 : "memory")
#define SET_AXIS_FIELD(map, field, type, constraint, axis, value)                                            \
    asm volatile(SM_90A("tensormap.replace.tile." field ".global.b1024." type " [%0], %1, %2;")::"l"(map),   \
                 "n"(axis), constraint(value)                                                                \
                 : "memory")

// Beyond `size` the engine reads zeros. One copy takes `box` elements.
#define SET_AXIS(map, axis, size, box)                                                                       \
    SET_AXIS_FIELD(map, "global_dim", "b32", "r", axis, (uint)(size));                                       \
    SET_AXIS_FIELD(map, "box_dim", "b32", "r", axis, (uint)(box));                                           \
    SET_AXIS_FIELD(map, "element_stride", "b32", "r", axis, 1)
#define SET_OUTER_AXIS(map, axis, size, box, stride_bytes)                                                   \
    SET_AXIS(map, axis, size, box);                                                                          \
    SET_AXIS_FIELD(map, "global_stride", "b64", "l", axis - 1, (ulong)(stride_bytes))

// False if the map describes this matrix already. Otherwise it has the depth, and needs its outer axes.
FUNCTION bool begin_map(global TensorMap* map, global const void* matrix, ulong rows, ulong row_bytes,
                        ulong depth) {
    prefetch_line(map->descriptor);  // The first copy would wait for it.
    if ((map->address == (ulong)matrix) & (map->rows == rows) & (map->row_bytes == row_bytes) &
        (map->depth == depth))
        return false;
    map->address = (ulong)matrix;
    map->rows = rows;
    map->row_bytes = row_bytes;
    map->depth = depth;
    SET_FIELD(map, "global_address", "b64", "l", matrix);
    SET_FIELD(map, "elemtype", "b32", "n", MAP_TYPE);
    SET_FIELD(map, "swizzle_mode", "b32", "n", 3);  // 128 bytes
    SET_AXIS(map, 0, depth, K_TILE);
    return true;
}

FUNCTION void end_map(global TensorMap* map, uint rank) {
    SET_FIELD(map, "rank", "b32", "r", rank - 1);
    asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

FUNCTION void describe_rows(global TensorMap* map, global const void* matrix, ulong rows, ulong row_bytes,
                            ulong depth, uint box_rows) {
    if (!begin_map(map, matrix, rows, row_bytes, depth)) return;
    SET_OUTER_AXIS(map, 1, rows, box_rows, row_bytes);
    end_map(map, 2);
}

// Four axes run over each 32 rows in the order of tile.cl's COLUMN_OF.
FUNCTION void describe_shuffled_rows(global TensorMap* map, global const void* matrix, ulong rows,
                                     ulong row_bytes, ulong depth, uint box_rows) {
    if (!begin_map(map, matrix, rows, row_bytes, depth)) return;
    SET_OUTER_AXIS(map, 1, 2, 2, row_bytes);
    SET_OUTER_AXIS(map, 2, 4, 4, 8 * row_bytes);
    SET_OUTER_AXIS(map, 3, 4, 4, 2 * row_bytes);
    SET_OUTER_AXIS(map, 4, rows / 32, box_rows / 32, 32 * row_bytes);
    end_map(map, 5);
}

#define COPY_BOX(rank) "cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes "

// Both count their bytes off at `barrier`.
FUNCTION void copy_rows(uint to, global const TensorMap* map, int depth, int row, uint barrier) {
    asm volatile(COPY_BOX("2d") "[%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(map), "r"(depth), "r"(row),
                 "r"(barrier)
                 : "memory");
}

FUNCTION void copy_shuffled_rows(uint to, global const TensorMap* map, int depth, int row, uint barrier) {
    asm volatile(COPY_BOX("5d") "[%0], [%1, {%2, %5, %5, %5, %3}], [%4];" ::"r"(to), "l"(map), "r"(depth),
                 "r"(row / 32), "r"(barrier), "r"(0)
                 : "memory");
}
