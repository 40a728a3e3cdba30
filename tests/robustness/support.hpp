#pragma once

#include "inspect/difference.hpp"
#include "inspect/values.hpp"
#include "tests/robustness/driver.hpp"
#include "tests/support/errors.hpp"

#include <clarion/clarion.hpp>

namespace clarion::testing {

/// With no cache, so that the driver sees every kernel's source.
inline Engine fresh_engine(std::vector<std::string>* warnings = nullptr) {
    EngineOptions options{.cache_bytes = 0};
    if (warnings)
        options.on_warning = [warnings](const std::string& message) { warnings->push_back(message); };
    return Engine(options);
}

inline Tensor noise(const Shape& shape, std::uint64_t seed = 0, double bound = 1) {
    return seeded_tensor({ElementType::f32, shape}, seed, bound);
}

/// x [rows, 16] -> "product" -> "shares" -> y [rows, 32].
inline Topology classifier(const Dimension& rows = 24) {
    Topology topology;
    const Value x = topology.add("x", Input{ElementType::f32, {rows, 16}});
    const Value product =
        topology.add("product", MatMul{}, {x, topology.add("", Constant{noise({16, 32}, 1)})});
    topology.add_output("y", topology.add("shares", Softmax{}, {product}));
    return topology;
}

inline Tensor run(const Engine& engine, Network& network, const Tensor& x) {
    network.set_input("x", engine.upload(x));
    network.execute().wait();
    return network.output("y").read();
}

inline Tensor run(const Engine& engine, const Program& program, const Tensor& x) {
    Network network(program);
    return run(engine, network, x);
}

/// Replaces `from` by `to` once in each kernel whose entry point starts with `family` and whose text has
/// `mark`.
inline void edit_kernels(std::string& source, const std::string& family, const std::string& mark,
                         const std::string& from, const std::string& to) {
    const std::string heading = "// ======== ";
    for (std::size_t begin = 0; (begin = source.find(heading + family, begin)) != std::string::npos; ++begin)
        if (source.find(mark, begin) < source.find(heading, begin + 1))
            source.replace(source.find(from, begin), from.size(), to);
}

}  // namespace clarion::testing
