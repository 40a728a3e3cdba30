#include "device/pinned_pool.hpp"

#include "device/calls.hpp"

#include <array>
#include <cstring>
#include <optional>
#include <utility>

namespace clarion {
namespace {

constexpr std::size_t half_bytes = 2 << 20;

/// Drivers pin the memory behind a mapped CL_MEM_ALLOC_HOST_PTR buffer.
std::shared_ptr<std::byte> allocate_block(const QueueHandle& busy_queue) {
    const cl::Context context = query<CL_QUEUE_CONTEXT>(use(busy_queue));
    const QueueHandle queue =
        create<cl::CommandQueue>("create a queue", context, query<CL_QUEUE_DEVICE>(*busy_queue), 0);
    const BufferHandle buffer = create<cl::Buffer>(
        "allocate pinned memory", context, cl_mem_flags{CL_MEM_ALLOC_HOST_PTR}, 2 * half_bytes, nullptr);
    return map_buffer(queue, buffer, 2 * half_bytes);
}

}  // namespace

/// A block for the length of one transfer, which is cut into pieces.
class PinnedPool::Loan {
public:
    Loan(PinnedPool& pool, const QueueHandle& queue, std::size_t bytes, std::size_t unit)
        : pool_(pool), bytes_(bytes), piece_bytes_(half_bytes / unit * unit) {
        require_unforked();
        const std::scoped_lock lock(pool.mutex_);
        if (pool.idle_.empty()) pool.idle_.push_back(allocate_block(queue));
        block_ = std::move(pool.idle_.back());
        pool.idle_.pop_back();
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    ~Loan() {
        for (const auto& copy : copies_)
            if (copy) copy->wait_quietly();  // After a failure.
        const std::scoped_lock lock(pool_.mutex_);
        pool_.idle_.push_back(std::move(block_));
    }

    std::size_t pieces() const { return (bytes_ + piece_bytes_ - 1) / piece_bytes_; }
    std::size_t offset(std::size_t piece) const { return piece * piece_bytes_; }

    /// Waits until the device is done with the piece's half.
    std::span<std::byte> claim(std::size_t piece) {
        if (const auto copy = std::exchange(copies_[piece % 2], {})) copy->wait();
        return {block_.get() + piece % 2 * half_bytes, std::min(piece_bytes_, bytes_ - offset(piece))};
    }

    void start(std::size_t piece, const Copy& copy) {
        copies_[piece % 2] = copy(claim(piece), offset(piece));
    }

private:
    PinnedPool& pool_;
    std::size_t bytes_;
    std::size_t piece_bytes_;
    std::shared_ptr<std::byte> block_;
    std::array<std::optional<DeviceEvent>, 2> copies_;
};

void PinnedPool::write(const QueueHandle& queue, std::span<const std::byte> bytes, std::size_t unit,
                       const Copy& copy) {
    if (bytes.empty()) return;
    Loan loan(*this, queue, bytes.size(), unit);
    for (std::size_t piece = 0; piece < loan.pieces(); ++piece) {
        const std::span<std::byte> pinned = loan.claim(piece);
        std::memcpy(pinned.data(), &bytes[loan.offset(piece)], pinned.size());
        loan.start(piece, copy);
    }
    loan.claim(loan.pieces() - 1);
}

void PinnedPool::read(const QueueHandle& queue, std::span<std::byte> bytes, std::size_t unit,
                      const Copy& copy) {
    if (bytes.empty()) return;
    Loan loan(*this, queue, bytes.size(), unit);
    loan.start(0, copy);
    for (std::size_t piece = 0; piece < loan.pieces(); ++piece) {
        if (piece + 1 < loan.pieces()) loan.start(piece + 1, copy);
        const std::span<std::byte> pinned = loan.claim(piece);
        std::memcpy(&bytes[loan.offset(piece)], pinned.data(), pinned.size());
    }
}

}  // namespace clarion
