// Clarion inside an application that has its own context, queue and memory.

#include "branches.hpp"
#include "tests/support/errors.hpp"

#include <clarion/opencl.hpp>

#include <algorithm>
#include <future>
#include <thread>

namespace clarion::testing {
namespace {

template <auto Release, typename Object>
std::shared_ptr<Object> own(Object* object) {
    if (object == nullptr) throw std::runtime_error("OpenCL made no object");
    return {object, Release};
}

using Buffer = std::shared_ptr<_cl_mem>;

class Sharing : public ::testing::Test {
protected:
    auto make_queue(cl_command_queue_properties properties = 0) const {
        return own<clReleaseCommandQueue>(clCreateCommandQueue(context.get(), device, properties, nullptr));
    }

    Buffer make_buffer(std::size_t bytes) const {
        return own<clReleaseMemObject>(
            clCreateBuffer(context.get(), CL_MEM_READ_WRITE, bytes, nullptr, nullptr));
    }

    Buffer make_image(cl_channel_order order, std::size_t side, std::vector<std::uint8_t> samples) const {
        const cl_image_format format{order, CL_UNORM_INT8};
        const cl_image_desc size{
            .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = side, .image_height = side};
        return own<clReleaseMemObject>(
            clCreateImage(context.get(), CL_MEM_COPY_HOST_PTR, &format, &size, samples.data(), nullptr));
    }

    bool has(MemoryKind kind) const { return std::ranges::count(engine.device().memory_kinds, kind) > 0; }

    std::vector<float> colors_of(const Image& image) const {
        Topology topology;
        topology.add_output("y", topology.add("x", Input{ElementType::f32, {1, 2, 2, 3}}));
        Network network{Program(engine, topology)};
        network.set_input("x", {image}, {.channels_last = true, .full_range = true});
        network.run();
        return network.output("y").read().to_floats();
    }

    const TensorType input_type{ElementType::f32, {4}};
    const TensorType output_type{ElementType::f32, {3}};
    cl_device_id device = opencl::device_of(Engine());
    const std::shared_ptr<_cl_context> context =
        own<clReleaseContext>(clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr));
    const Engine engine = opencl::share_context(context.get(), device);
};

TEST_F(Sharing, ARunKeepsItsPlaceOnTheApplicationsQueue) {
    for (const QueueMode mode : {QueueMode::in_order, QueueMode::multi, QueueMode::out_of_order}) {
        const Program program(engine, branches(), {.queue = mode});
        for (const int properties : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
            const auto queue = make_queue(properties);
            const Buffer input = make_buffer(16);
            const Buffer output = make_buffer(12);
            Network network = opencl::share_queue(program, queue.get());
            network.set_input("x", opencl::share_buffer(engine, input.get(), input_type));
            network.set_output("y", opencl::share_buffer(engine, output.get(), output_type));

            // Nothing can start until all three are enqueued, and nothing but the queue orders them.
            const Event gate = engine.create_user_event();
            cl_event gate_event = opencl::event_of(gate);
            std::vector<float> result(3);
            ASSERT_EQ(clEnqueueWriteBuffer(queue.get(), input.get(), CL_FALSE, 0, 16, branches_input.data(),
                                           1, &gate_event, nullptr),
                      CL_SUCCESS);
            const Event done = network.execute();
            ASSERT_EQ(clEnqueueReadBuffer(queue.get(), output.get(), CL_FALSE, 0, 12, result.data(), 0,
                                          nullptr, nullptr),
                      CL_SUCCESS);
            EXPECT_FALSE(done.is_complete());
            gate.signal();
            ASSERT_EQ(clFinish(queue.get()), CL_SUCCESS);
            EXPECT_EQ(result, branches_output)
                << "mode " << static_cast<int>(mode) << ", properties " << properties;
        }
    }
}

TEST_F(Sharing, APointerIntoAnAllocationIsBound) {
    Network network{Program(engine, branches())};
    for (const MemoryKind kind :
         {MemoryKind::svm, MemoryKind::host_usm, MemoryKind::shared_usm, MemoryKind::device_usm}) {
        if (!has(kind)) {
            EXPECT_TRUE(fails_with([&] { engine.allocate(input_type, kind); }, "has no memory of the kind"));
            continue;
        }
        std::vector<float> values = branches_input;
        values.resize(19);
        const Memory allocation = engine.upload(Tensor({19}, values), kind);
        auto* const first = static_cast<float*>(opencl::pointer_of(allocation));
        network.set_input("x", opencl::share_pointer(engine, first, kind, input_type));
        network.set_output("y", opencl::share_pointer(engine, first + 16, kind, output_type));
        network.run();
        values = allocation.read().to_floats();
        EXPECT_EQ(std::vector(values.begin() + 16, values.end()), branches_output);

        EXPECT_TRUE(fails_with([&] { opencl::share_pointer(engine, first + 1, kind, input_type); },
                               "multiple of 64"));
        if (kind == MemoryKind::svm) continue;
        EXPECT_TRUE(
            fails_with([&] { opencl::share_pointer(engine, first + 16, kind, input_type); }, "has 12 left"));
    }
}

TEST_F(Sharing, AnImageIsBound) {
    const Buffer pixels = make_image(CL_BGRA, 2, {1, 2, 3, 0, 4, 5, 6, 0, 7, 8, 9, 0, 10, 11, 12, 0});
    EXPECT_EQ(colors_of(opencl::share_rgba(engine, pixels.get())),
              (std::vector<float>{3, 2, 1, 6, 5, 4, 9, 8, 7, 12, 11, 10}));
}

TEST_F(Sharing, TwoPlanesAreBound) {
    if (engine.device().platform == "Portable Computing Language") GTEST_SKIP() << "PoCL has no CL_RG images";
    const Buffer luma = make_image(CL_R, 2, {0, 50, 100, 255});
    const Buffer chroma = make_image(CL_RG, 1, {128, 128});
    const std::vector<float> colors = colors_of(opencl::share_nv12(engine, luma.get(), chroma.get()));
    for (std::size_t index = 0; index < colors.size(); ++index)
        EXPECT_NEAR(colors[index], (std::array{0, 50, 100, 255}[index / 3]), 1e-3);
}

TEST_F(Sharing, WhatDoesNotFitIsRefused) {
    const Engine other;
    const Buffer buffer = make_buffer(15);
    EXPECT_TRUE(
        fails_with([&] { opencl::share_buffer(engine, buffer.get(), input_type); }, "the buffer has 15"));
    EXPECT_TRUE(
        fails_with([&] { opencl::share_buffer(other, buffer.get(), output_type); }, "another context"));
    EXPECT_TRUE(fails_with([&] { opencl::share_rgba(engine, buffer.get()); }, "is no 2-D image"));
    EXPECT_TRUE(fails_with([&] { opencl::share_queue(Program(other, branches()), make_queue().get()); },
                           "another context"));
}

TEST_F(Sharing, TheApplicationsEventStartsARunAndACallbackEndsIt) {
    Network network{Program(engine, branches())};
    network.set_input("x", engine.upload(Tensor({4}, branches_input)));
    const auto gate = own<clReleaseEvent>(clCreateUserEvent(context.get(), nullptr));
    const Event done = network.execute({opencl::share_event(gate.get())});
    const auto called = std::make_shared<std::promise<bool>>();
    std::future<bool> succeeded = called->get_future();
    done.on_complete([called](bool outcome) { called->set_value(outcome); });
    EXPECT_EQ(succeeded.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);

    const std::jthread opener([&] { clSetUserEventStatus(gate.get(), CL_COMPLETE); });
    done.wait_asleep();
    EXPECT_TRUE(succeeded.get());
    EXPECT_EQ(network.output("y").read().to_floats(), branches_output);
}

}  // namespace
}  // namespace clarion::testing
