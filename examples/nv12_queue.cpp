// Classifies a video frame inside an application that has its own OpenCL context, queue and buffers. The
// upload, the network and the download follow each other on that queue, and the host waits just once.
//
// Usage: example_nv12_queue IMAGENET_CLASSIFIER.onnx FRAME.nv12    The frame has 224 x 224 pixels.

#include <clarion/clarion.hpp>
#include <clarion/opencl.hpp>

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace {

constexpr std::int64_t side = 224;
constexpr std::int64_t frame_bytes = side * side * 3 / 2;
constexpr std::int64_t classes = 1000;

std::size_t classify(const char* model, const std::vector<char>& frame) {
    // The application's own objects.
    const cl::Device device(clarion::opencl::device_of(clarion::Engine()), true);
    const cl::Context context(device);
    const cl::CommandQueue queue(context, device);
    const cl::Buffer frame_buffer(context, CL_MEM_READ_WRITE, frame_bytes);
    const cl::Buffer score_buffer(context, CL_MEM_READ_WRITE, classes * sizeof(float));

    using namespace clarion;
    const Engine engine = opencl::share_context(context(), device());
    const Topology topology = load_onnx(model);
    const std::string input = topology.inputs().at(0).name;
    const Program program(engine, topology, {.shapes = {{input, {1, 3, side, side}}}});
    Network network = opencl::share_queue(program, queue());

    const Memory bytes = opencl::share_buffer(engine, frame_buffer(), {ElementType::u8, {frame_bytes}});
    const ColorConversion imagenet{.mean = {123.675F, 116.28F, 103.53F},
                                   .scale = {1 / 58.395F, 1 / 57.12F, 1 / 57.375F}};
    network.set_input(input, {Image(bytes, PixelFormat::nv12, side, side)}, imagenet);
    network.set_output(program.outputs().at(0).name,
                       opencl::share_buffer(engine, score_buffer(), {ElementType::f32, {1, classes}}));

    // For each frame:
    std::vector<float> scores(classes);
    queue.enqueueWriteBuffer(frame_buffer, CL_FALSE, 0, frame_bytes, frame.data());
    const Event done = network.execute();
    queue.enqueueReadBuffer(score_buffer, CL_TRUE, 0, classes * sizeof(float), scores.data());
    done.wait();  // The run has ended. This only asks whether it failed.
    return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace

int main(int count, char** arguments) try {
    if (count != 3) throw std::runtime_error("usage: example_nv12_queue MODEL.onnx FRAME.nv12");
    std::vector<char> frame(frame_bytes);
    if (!std::ifstream(arguments[2], std::ios::binary).read(frame.data(), frame_bytes))
        throw std::runtime_error("cannot read a frame of 224 x 224 pixels");
    const std::size_t best = classify(arguments[1], frame);
    std::cout << "class " << best << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
