#include "ort_plugin/variants.hpp"

#include "api/program.hpp"
#include "core/shape.hpp"
#include "onnx/lower.hpp"

#include <algorithm>

namespace clarion::ort {
namespace {

/// Each has its own kernels and networks, so the oldest make way.
constexpr std::size_t most_specializations = 16;

bool fits(const Shape& declared, const Shape& given) {
    return std::ranges::equal(declared, given, [](const Dimension& wanted, const Dimension& size) {
        return !wanted.is_constant() || wanted == size;
    });
}

}  // namespace

bool Variant::accepts(const Request& request) const {
    const auto has_shape = [&](const Port& input) {
        return fits(input.type.shape, request.types.at(input.name).shape);
    };
    const auto has_value = [&](const auto& input) {
        const auto& [name, value] = input;
        return request.types.at(name) == value.type() &&
               std::ranges::equal(request.read(name).bytes(), value.bytes());
    };
    return std::ranges::all_of(program_.inputs(), has_shape) && std::ranges::all_of(fixed_, has_value);
}

Network Variant::borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return Network(program_);
    Network network = std::move(idle_.back());
    idle_.pop_back();
    return network;
}

void Variant::give_back(Network network) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(network));
}

Variants::Variants(Engine engine, onnx::Model model, CompileOptions options)
    : engine_(std::move(engine)), options_(std::move(options)) {
    Topology topology;
    try {
        topology = onnx::lower(model);
    } catch (const Error&) {
        // Its nodes were accepted within the whole graph, where more was known than its own inputs say.
        model_ = std::move(model);
        return;
    }
    try {
        general_ = std::make_shared<Variant>(Program(engine_, topology, options_));
    } catch (const Error& error) {
        const auto is_pinned = [](const Port& input) { return is_constant(input.type.shape); };
        if (error.code() != ErrorCode::unsupported || std::ranges::all_of(topology.inputs(), is_pinned))
            throw;
        model_ = std::move(model);  // Some kernel may need its sizes.
    }
}

Variants::Variants(Engine engine, Program general)
    : engine_(std::move(engine)), general_(std::make_shared<Variant>(std::move(general))) {}

std::shared_ptr<Variant> Variants::find(const Request& request) {
    if (general_) return general_;
    const std::scoped_lock lock(mutex_);
    for (const std::shared_ptr<Variant>& variant : special_)
        if (variant->accepts(request)) return variant;
    if (special_.size() == most_specializations) special_.pop_front();
    return special_.emplace_back(specialize(request));
}

std::shared_ptr<Variant> Variants::specialize(const Request& request) {
    onnx::Model model = model_.value();
    OnnxOptions known;
    for (onnx::Source& source : model.graph.sources) {
        const auto given = request.types.find(source.name);
        if (given == request.types.end()) continue;
        source.content = Input{given->second.element, given->second.shape};
        known.sample_inputs.emplace(source.name, request.read(source.name));
    }
    const Topology topology = onnx::lower(std::move(model), known);
    for (const Port& input : topology.inputs()) known.sample_inputs.erase(input.name);
    Program program = first_special_ ? compile_beside(*first_special_, topology, options_)
                                     : first_special_.emplace(engine_, topology, options_);
    return std::make_shared<Variant>(std::move(program), std::move(known.sample_inputs));
}

}  // namespace clarion::ort
