#pragma once

// How all that is compiled for one model finds the weights that the device holds already.

#include "compiler/graph.hpp"

namespace clarion {

/// Where a model's packed weights lie.
struct WeightIndex {
    struct Place {
        std::size_t block = 0;
        std::int64_t offset = 0;
    };
    struct Entry {
        Layout layout;
        Place place;
    };

    std::optional<Place> find(const std::string& recipe, const Layout& layout) const;

    /// By `Result::recipe`.
    std::multimap<std::string, Entry> entries;
    std::size_t block_count = 0;
};

/// Gives each constant result its recipe. Only copies may be added afterwards.
void write_recipes(Graph& graph);

/// For each storage, the constant result that fills it. Null for the others.
std::vector<const Result*> constant_owners(const Graph& graph);

}  // namespace clarion
