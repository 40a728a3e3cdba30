#pragma once

#include "onnx/model.hpp"

#include <clarion/clarion.hpp>

#include <deque>
#include <mutex>

namespace clarion::ort {

/// The inputs of one run, by name.
struct Request {
    std::map<std::string, TensorType> types;
    std::function<Tensor(const std::string& name)> read;
};

/// One program of a partition, with the networks that its runs borrow. Thread-safe.
class Variant {
public:
    struct Runner {
        Network network;
        /// For the inputs that come from the host.
        std::map<std::string, Memory> staged;
    };

    /// `fixed` has the inputs whose values were compiled in.
    explicit Variant(Program program, std::map<std::string, Tensor> fixed = {})
        : program_(std::move(program)), fixed_(std::move(fixed)) {}

    const Program& program() const { return program_; }
    bool accepts(const Request& request) const;
    Runner borrow();
    void give_back(Runner runner);

private:
    Program program_;
    std::map<std::string, Tensor> fixed_;
    std::mutex mutex_;
    std::vector<Runner> idle_;
};

/// The programs of one partition, which are compiled as runs need them. Thread-safe.
///
/// The first few shapes get programs of their own, which are the fastest. One general program then takes all
/// others. If the partition cannot be imported without knowing some inputs, each of their values gets one.
class Variants {
public:
    Variants(Engine engine, onnx::Model model, CompileOptions options, std::int64_t pinned_shapes);
    Variants(Engine engine, Program general);

    const Engine& engine() const { return engine_; }
    std::shared_ptr<Variant> find(const Request& request);

private:
    std::shared_ptr<Variant> specialize(const Request& request) const;
    void compile_general();

    Engine engine_;
    CompileOptions options_;
    std::int64_t pinned_shapes_ = 0;

    std::mutex mutex_;
    /// One of these three is set, so that the host keeps the weights only while it may need them.
    std::optional<onnx::Model> model_;
    std::optional<Topology> topology_;
    std::shared_ptr<Variant> general_;
    std::deque<std::shared_ptr<Variant>> special_;
};

}  // namespace clarion::ort
