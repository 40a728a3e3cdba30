// The Snake activation, x + sin(ALPHA x)^2 / ALPHA, with a work-item for each element.
kernel void snake(global const INPUT0_TYPE* input, global OUTPUT0_TYPE* output) {
    const int index =
        get_global_id(2) * INPUT0_PITCHES[1] + get_global_id(1) * INPUT0_PITCHES[2] + get_global_id(0);
    const float wave = sin(ALPHA * input[index]);
    output[index] = input[index] + wave * wave / ALPHA;
}
