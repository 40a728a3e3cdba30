#include "ort_plugin/fitted_variants.hpp"

#include <fmt/core.h>

namespace clarion::ort {
namespace {

/// Gives each declared size that the request contradicts a symbol of its own. True if there was any.
bool loosen(std::vector<onnx::Source>& sources, const Request& request) {
    bool has_changed = false;
    std::map<std::string, Dimension> seen;
    for (onnx::Source& source : sources) {
        auto* const input = std::get_if<Input>(&source.content);
        const auto given = request.types.find(source.name);
        if (input == nullptr || given == request.types.end()) continue;
        const Shape& shape = given->second.shape;
        const bool has_rank = input->shape.size() == shape.size();
        has_changed |= !has_rank;
        input->shape.resize(shape.size(), 0);
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            Dimension& size = input->shape[axis];
            const auto symbol = size.symbol_name();
            const Dimension& expected = symbol ? seen.emplace(*symbol, shape[axis]).first->second : size;
            if (has_rank && expected == shape[axis]) continue;
            size = Dimension::symbol(fmt::format("{}[{}]", source.name, axis));
            has_changed = true;
        }
    }
    return has_changed;
}

}  // namespace

std::shared_ptr<Variant> FittedVariants::find(const Request& request) { return fit(request)->find(request); }

std::shared_ptr<Variants> FittedVariants::fit(const Request& request) {
    const std::scoped_lock lock(mutex_);
    if (model_ && loosen(model_->graph.sources, request)) variants_.reset();
    if (!variants_) variants_ = make_(model_.value());
    return variants_;
}

}  // namespace clarion::ort
