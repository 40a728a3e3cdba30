#pragma once

#include "runtime/engine.hpp"

#include <clarion/network.hpp>

namespace clarion {

/// The pages of a generator's KV caches: one piece of memory for each layer, in which a page has the same
/// number.
class PagePool {
public:
    static constexpr std::int64_t page_size = 128;

    /// Each cache's first size is its pages.
    PagePool(Engine engine, std::vector<Port> caches)
        : engine_(std::move(engine)), caches_(std::move(caches)) {}

    std::int64_t free_pages() const { return std::ssize(free_); }
    /// Grows until so many are free, which moves the caches. No run may be under way, and no network hold
    /// them.
    void make_room(std::int64_t pages);
    std::int32_t take();
    void give_back(std::int32_t page) { free_.push_back(page); }

    void bind(Network& network) const;

private:
    TensorType type_of(std::size_t layer, std::int64_t pages) const;

    Engine engine_;
    std::vector<Port> caches_;
    std::vector<Memory> memory_;
    std::int64_t pages_ = 0;
    std::vector<std::int32_t> free_;
};

}  // namespace clarion
