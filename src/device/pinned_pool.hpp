#pragma once

#include "device/event.hpp"

#include <functional>
#include <mutex>
#include <span>

namespace clarion {

/// Page-locked host memory, which a card reads and writes ten times as fast as any other. A transfer passes
/// through the two halves of a block in turn, so that the host's copying overlaps the device's. Thread-safe.
class PinnedPool {
public:
    /// Enqueues a copy between `pinned` and the device's bytes from `offset` on.
    using Copy = std::function<DeviceEvent(std::span<std::byte> pinned, std::size_t offset)>;

    /// Both block until the transfer is done. Each piece is a multiple of `unit` bytes.
    void write(const QueueHandle& queue, std::span<const std::byte> bytes, std::size_t unit,
               const Copy& copy);
    void read(const QueueHandle& queue, std::span<std::byte> bytes, std::size_t unit, const Copy& copy);

private:
    class Loan;

    std::mutex mutex_;
    /// There are as many blocks as there have been transfers at one time.
    std::vector<std::shared_ptr<std::byte>> idle_;
};

}  // namespace clarion
