// Builds an edge detector from primitives, and runs it on a picture of a bright square.

#include <clarion/clarion.h>

#include <stdio.h>
#include <stdlib.h>

enum { side = 6 };

static void check(clarion_status status) {
    if (status == CLARION_OK) return;
    fprintf(stderr, "%s\n", clarion_error_message());
    exit(EXIT_FAILURE);
}

/// edges = relu(convolution(image, laplacian))
static clarion_topology* build_topology(void) {
    static const float laplacian[] = {0, -1, 0, -1, 4, -1, 0, -1, 0};
    const clarion_tensor weights = {{"f32", 4, {1, 1, 3, 3}}, laplacian};
    clarion_topology* topology;
    clarion_value operands[2];
    clarion_value filtered;
    clarion_value edges;
    check(clarion_topology_create(&topology));
    check(clarion_topology_add(topology, "image", "input",
                               CLARION_ATTRIBUTES(CLARION_TEXTS("shape", "1", "1", "height", "width")), NULL,
                               0, &operands[0]));
    check(clarion_topology_add(topology, NULL, "constant",
                               CLARION_ATTRIBUTES(CLARION_TENSOR("value", &weights)), NULL, 0, &operands[1]));
    check(clarion_topology_add(
        topology, NULL, "convolution",
        CLARION_ATTRIBUTES(CLARION_INTEGERS("pads_begin", 1, 1), CLARION_INTEGERS("pads_end", 1, 1)),
        operands, 2, &filtered));
    check(clarion_topology_add(topology, NULL, "pointwise",
                               CLARION_ATTRIBUTES(CLARION_TEXTS("function", "relu")), &filtered, 1, &edges));
    check(clarion_topology_add_output(topology, "edges", edges));
    return topology;
}

int main(void) {
    clarion_engine* engine;
    clarion_topology* topology = build_topology();
    clarion_program* program;
    clarion_network* network;
    check(clarion_engine_create(NULL, &engine));
    check(clarion_program_compile(engine, topology, NULL, &program));
    check(clarion_network_create(program, &network));
    clarion_topology_release(topology);
    clarion_program_release(program);

    float pixels[side][side] = {{0}};
    for (int y = 1; y < side - 1; ++y)
        for (int x = 1; x < side - 1; ++x) pixels[y][x] = 1;
    const clarion_type type = {"f32", 4, {1, 1, side, side}};
    clarion_memory* image;
    check(clarion_memory_create(engine, &type, NULL, &image));
    check(clarion_memory_write(image, pixels, sizeof pixels));
    check(clarion_network_set_input(network, "image", image));

    clarion_event* done;
    clarion_memory* edges;
    check(clarion_network_execute(network, NULL, 0, &done));
    check(clarion_event_wait(done));
    check(clarion_network_output(network, "edges", &edges));
    check(clarion_memory_read(edges, pixels, sizeof pixels));
    for (int y = 0; y < side; ++y)
        for (int x = 0; x < side; ++x) printf("%g%c", pixels[y][x], x + 1 < side ? ' ' : '\n');

    clarion_memory_release(edges);
    clarion_event_release(done);
    clarion_memory_release(image);
    clarion_network_release(network);
    clarion_engine_release(engine);
    return EXIT_SUCCESS;
}
