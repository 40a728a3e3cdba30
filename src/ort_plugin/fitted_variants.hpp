#pragma once

#include "ort_plugin/variants.hpp"

namespace clarion::ort {

/// The variants of a partition, made anew if its inputs turn out to have other shapes than were declared.
/// ONNX Runtime checks only a model's own inputs; the other shapes may come from stale `value_info`.
/// Thread-safe.
class FittedVariants {
public:
    using Make = std::function<std::unique_ptr<Variants>(onnx::Model)>;

    /// For a partition whose declared shapes can be trusted.
    explicit FittedVariants(std::unique_ptr<Variants> variants)
        : engine_(variants->engine()), variants_(std::move(variants)) {}
    /// Keeps the model. Without `first` variants, it makes them at the first run.
    FittedVariants(Engine engine, onnx::Model model, Make make, std::unique_ptr<Variants> first)
        : engine_(std::move(engine)),
          model_(std::move(model)),
          make_(std::move(make)),
          variants_(std::move(first)) {}

    const Engine& engine() const { return engine_; }
    std::shared_ptr<Variant> find(const Request& request);

private:
    std::shared_ptr<Variants> fit(const Request& request);

    Engine engine_;
    std::mutex mutex_;
    std::optional<onnx::Model> model_;
    Make make_;
    std::shared_ptr<Variants> variants_;
};

}  // namespace clarion::ort
