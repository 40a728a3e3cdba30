// Runs an image classifier on one picture, and prints the likeliest class.
// Usage: classify MODEL.onnx PICTURE    The picture is 3 x 224 x 224 floats, raw or in a .npy file.

#include <clarion/clarion.h>

#include <stdio.h>
#include <stdlib.h>

static float pixels[3 * 224 * 224];

static void fail(const char* message) {
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static void check(clarion_status status) {
    if (status != CLARION_OK) fail(clarion_error_message());
}

static void read_picture(const char* path) {
    FILE* file = fopen(path, "rb");
    if (!file || fseek(file, -(long)sizeof pixels, SEEK_END) || fread(pixels, sizeof pixels, 1, file) != 1)
        fail("cannot read the picture");
    fclose(file);
}

int main(int count, char** arguments) {
    if (count != 3) fail("usage: classify MODEL.onnx PICTURE");
    read_picture(arguments[2]);

    // Load the model, and compile it for the best device.
    clarion_engine* engine;
    clarion_topology* topology;
    clarion_program* program;
    clarion_network* network;
    check(clarion_engine_create(NULL, &engine));
    check(clarion_topology_load_onnx(arguments[1], NULL, &topology));
    check(clarion_program_compile(engine, topology, NULL, &program));
    check(clarion_network_create(program, &network));

    const clarion_port* inputs;
    const clarion_port* outputs;
    size_t input_count;
    size_t output_count;
    check(clarion_program_inputs(program, &inputs, &input_count));
    check(clarion_program_outputs(program, &outputs, &output_count));
    if (input_count != 1 || output_count != 1) fail("a classifier has one input and one output");

    // Run it.
    const clarion_tensor picture = {{"f32", 4, {1, 3, 224, 224}}, pixels};
    check(clarion_network_write_input(network, inputs[0].name, &picture));
    check(clarion_network_run(network, NULL, NULL));

    // Read the output.
    clarion_type type;
    check(clarion_network_output_type(network, outputs[0].name, &type));
    if (type.rank != 2) fail("a classifier gives a row of scores");
    const size_t classes = (size_t)type.sizes[1];
    float* scores = malloc(classes * sizeof *scores);
    if (!scores) fail("out of memory");
    check(clarion_network_read_output(network, outputs[0].name, scores, classes * sizeof *scores));

    size_t best = 0;
    for (size_t index = 1; index < classes; ++index)
        if (scores[index] > scores[best]) best = index;
    printf("%zu\n", best);

    free(scores);
    clarion_network_release(network);
    clarion_program_release(program);
    clarion_topology_release(topology);
    clarion_engine_release(engine);
    return EXIT_SUCCESS;
}
