#include "kernel_selector/plan.hpp"

namespace clarion {

Problem joined_problem(std::vector<Problem> layers) {
    Problem whole = layers.front();
    for (const Problem& layer : std::span(layers).subspan(1)) {
        whole.inputs.insert(whole.inputs.end(), layer.inputs.begin() + 1, layer.inputs.end());
        whole.packable.insert(whole.packable.end(), layer.packable.begin() + 1, layer.packable.end());
    }
    whole.output = layers.back().output;
    whole.layers = std::move(layers);
    return whole;
}

}  // namespace clarion
