#pragma once

#include "device/event.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

namespace clarion {

/// Waits for a copy. It has ended even if the wait is interrupted, since its memory may be freed next.
void complete(const DeviceEvent& copy);

/// Page-locked host memory, which a card reads and writes ten times as fast as any other. A transfer passes
/// through the two halves of a block in turn, so that the host's copying overlaps the device's. A large one
/// is shared among threads, since one copies more slowly than the bus. Thread-safe.
class PinnedPool : public std::enable_shared_from_this<PinnedPool> {
public:
    /// Enqueues a copy between `pinned` and the device's bytes from `offset` on.
    using Copy = std::function<DeviceEvent(std::span<std::byte> pinned, std::size_t offset)>;

    ~PinnedPool();

    /// Blocks until `bytes` is free, and gives the last copy if that may still be under way. Each piece is a
    /// multiple of `unit` bytes.
    std::optional<DeviceEvent> write(const QueueHandle& queue, std::span<const std::byte> bytes,
                                     std::size_t unit, const Copy& copy);
    /// Blocks until the transfer is done.
    void read(const QueueHandle& queue, std::span<std::byte> bytes, std::size_t unit, const Copy& copy);

    /// Memory for the application, which transfers then use as it is.
    std::shared_ptr<std::byte> allocate(const QueueHandle& queue, std::size_t bytes);

private:
    class Loan;
    struct Block {
        std::shared_ptr<std::byte> memory;
        /// The last copy that reads it.
        std::optional<DeviceEvent> reader;
    };

    bool is_pinned(std::span<const std::byte> bytes);

    std::mutex mutex_;
    /// There are as many blocks as there have been transfers at one time.
    std::vector<Block> idle_;
    /// The start and the end of each piece that `allocate` gave out.
    std::map<const std::byte*, const std::byte*> allocated_;
};

}  // namespace clarion
