// Runs the ONNX model in its argument on two numbers.

#include <clarion/clarion.h>

#include <stdio.h>

int main(int count, char** arguments) {
    const clarion_type type = {"f32", 1, {2}};
    float values[] = {-1, 3};
    clarion_engine* engine;
    clarion_topology* topology;
    clarion_program* program;
    clarion_network* network;
    clarion_memory* input;
    clarion_memory* output;
    if (clarion_engine_create(NULL, &engine) ||
        clarion_topology_load_onnx(arguments[count - 1], NULL, &topology) ||
        clarion_program_compile(engine, topology, NULL, &program) ||
        clarion_network_create(program, &network) || clarion_memory_create(engine, &type, NULL, &input) ||
        clarion_memory_write(input, values, sizeof values) ||
        clarion_network_set_input(network, "x", input) || clarion_network_run(network, NULL, NULL) ||
        clarion_network_output(network, "y", &output) || clarion_memory_read(output, values, sizeof values)) {
        puts(clarion_error_message());
        return 1;
    }
    printf("%g %g\n", values[0], values[1]);
    return 0;
}
