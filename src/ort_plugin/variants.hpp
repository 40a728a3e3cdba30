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
    /// `fixed` has the inputs whose values were compiled in.
    explicit Variant(Program program, std::map<std::string, Tensor> fixed = {})
        : program_(std::move(program)), fixed_(std::move(fixed)) {}

    const Program& program() const { return program_; }
    bool accepts(const Request& request) const;
    Network borrow();
    void give_back(Network network);

private:
    Program program_;
    std::map<std::string, Tensor> fixed_;
    std::mutex mutex_;
    std::vector<Network> idle_;
};

/// The programs of one partition. Thread-safe.
///
/// Usually one program, which is compiled with the session, takes all requests. If the partition cannot be
/// imported without knowing some inputs, each of their values gets one, over the weights of the first.
class Variants {
public:
    Variants(Engine engine, onnx::Model model, CompileOptions options);
    Variants(Engine engine, Program general);

    const Engine& engine() const { return engine_; }
    std::shared_ptr<Variant> find(const Request& request);

private:
    std::shared_ptr<Variant> specialize(const Request& request);

    Engine engine_;
    CompileOptions options_;

    std::mutex mutex_;
    /// One of these two is set, so that the host keeps the weights only while it may need them.
    std::optional<onnx::Model> model_;
    std::shared_ptr<Variant> general_;
    std::optional<Program> first_special_;
    std::deque<std::shared_ptr<Variant>> special_;
};

}  // namespace clarion::ort
