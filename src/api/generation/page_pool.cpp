#include "api/generation/page_pool.hpp"

#include "core/shape.hpp"

namespace clarion {
namespace {

/// Growing copies the caches, so it leaves room to spare: this much, or a sixteenth if that is more.
constexpr std::int64_t spare_bytes = 32 << 20;
constexpr std::int64_t spare_share = 16;

}  // namespace

TensorType PagePool::type_of(std::size_t layer, std::int64_t pages) const {
    TensorType type = caches_[layer].type;
    type.shape[0] = pages;
    return type;
}

void PagePool::make_room(std::int64_t pages) {
    std::int64_t page_bytes = 0;
    for (std::size_t layer = 0; layer < caches_.size(); ++layer)
        page_bytes += memory_bytes(type_of(layer, 1));
    const std::int64_t needed = pages_ + pages - free_pages();
    const std::int64_t grown = needed + std::max(spare_bytes / page_bytes, needed / spare_share);
    Engine::Impl& engine = *engine_.impl();
    engine.device.require_room((grown - pages_) * page_bytes, "the KV cache");

    // A layer at a time, so that only one exists twice. If that fails, the earlier ones are merely longer
    // than need be.
    for (std::size_t layer = 0; layer < caches_.size(); ++layer) {
        const Memory larger = engine.allocate(type_of(layer, grown), engine.options.memory);
        if (layer == memory_.size()) memory_.push_back(larger);
        if (pages_ > 0)
            engine.transfers.copy(memory_[layer].impl().buffer, larger.impl().buffer,
                                  memory_bytes(type_of(layer, pages_)));
        engine.transfers.finish();
        memory_[layer] = larger;
    }
    for (std::int64_t page = grown; page-- > pages_;) give_back(static_cast<std::int32_t>(page));
    pages_ = grown;
}

std::int32_t PagePool::take() {
    const std::int32_t page = free_.back();
    free_.pop_back();
    return page;
}

void PagePool::bind(Network& network) const {
    for (std::size_t layer = 0; layer < caches_.size(); ++layer) {
        Memory::Impl view = memory_[layer].impl();
        view.type = type_of(layer, pages_);
        network.set_input(caches_[layer].name, Memory(std::make_shared<Memory::Impl>(view)));
    }
}

}  // namespace clarion
