// Measures a device. An item copies one vector, and on the way gives each lane `rounds` times 32
// multiply-adds. It stands alone, without common.cl.

kernel void work(global const float4* from, global float4* to, long rounds) {
    float4 value = from[get_global_id(0)];
    for (int round = 0; round < (int)rounds; ++round) {
#pragma unroll
        for (int step = 0; step < 32; ++step) value = mad(value, 0.75f, 0.5f);
    }
    to[get_global_id(0)] = value;
}
