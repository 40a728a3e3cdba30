// Runs the ONNX model in its argument on two numbers.

#include <clarion/clarion.hpp>

#include <iostream>

int main(int count, char** arguments) try {
    const clarion::Engine engine;
    clarion::Network network(clarion::Program(engine, clarion::load_onnx(arguments[count - 1])));
    network.set_input("x", engine.upload(clarion::Tensor({2}, std::vector<float>{-1, 3})));
    network.run();
    const std::vector<float> values = network.output("y").read().to_floats();
    std::cout << values[0] << ' ' << values[1] << '\n';
} catch (const clarion::Error& error) {
    std::cout << error.what() << '\n';
    return 1;
}
