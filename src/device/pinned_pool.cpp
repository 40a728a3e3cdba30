#include "device/pinned_pool.hpp"

#include "core/utility.hpp"
#include "device/calls.hpp"

#include <array>
#include <cstring>
#include <future>
#include <thread>
#include <utility>

namespace clarion {
namespace {

constexpr std::size_t half_bytes = 2 << 20;
constexpr std::size_t most_threads = 8;

/// Drivers pin the memory behind a mapped CL_MEM_ALLOC_HOST_PTR buffer.
std::shared_ptr<std::byte> allocate_pinned(const QueueHandle& busy_queue, std::size_t bytes) {
    const cl::Context context = query<CL_QUEUE_CONTEXT>(use(busy_queue));
    const QueueHandle queue =
        create<cl::CommandQueue>("create a queue", context, query<CL_QUEUE_DEVICE>(*busy_queue), 0);
    const BufferHandle buffer = create<cl::Buffer>("allocate pinned memory", context,
                                                   cl_mem_flags{CL_MEM_ALLOC_HOST_PTR}, bytes, nullptr);
    return map_buffer(queue, buffer, bytes);
}

/// Calls `transfer` with the offset and the length of each thread's share.
void share_out(std::size_t bytes, std::size_t unit,
               const std::function<void(std::size_t, std::size_t)>& transfer) {
    if (bytes < 4 * half_bytes) return transfer(0, bytes);
    const std::size_t threads = std::clamp<std::size_t>(std::thread::hardware_concurrency() / 2, 1,
                                                        std::min(most_threads, bytes / (2 * half_bytes)));
    const std::size_t share = round_up(ceil_divide(bytes, threads), unit);
    std::vector<std::future<void>> others;
    for (std::size_t offset = share; offset < bytes; offset += share)
        others.push_back(std::async(transfer, offset, std::min(share, bytes - offset)));
    transfer(0, share);
    for (std::future<void>& other : others) other.get();
}

}  // namespace

void complete(const DeviceEvent& copy) try { copy.wait(); } catch (...) {
    copy.wait_quietly();
    throw;
}

/// A block for the length of one share of a transfer, which is cut into pieces.
class PinnedPool::Loan {
public:
    Loan(PinnedPool& pool, const QueueHandle& queue, std::size_t start, std::size_t bytes, std::size_t unit)
        : pool_(pool), start_(start), bytes_(bytes), piece_bytes_(half_bytes / unit * unit) {
        const std::scoped_lock lock(pool.mutex_);
        const auto is_free = [](const Block& block) { return !block.reader || block.reader->has_ended(); };
        auto block = std::ranges::find_if(pool.idle_, is_free);
        if (block == pool.idle_.end())
            block = pool.idle_.insert(block, {allocate_pinned(queue, 2 * half_bytes)});
        block_ = {std::move(block->memory)};
        pool.idle_.erase(block);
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
    std::size_t offset(std::size_t piece) const { return start_ + piece * piece_bytes_; }

    /// Waits until the device is done with the piece's half.
    std::span<std::byte> claim(std::size_t piece) {
        if (const auto copy = std::exchange(copies_[piece % 2], {})) copy->wait();
        return {block_.memory.get() + piece % 2 * half_bytes,
                std::min(piece_bytes_, start_ + bytes_ - offset(piece))};
    }

    void start(std::size_t piece, const Copy& copy) {
        copies_[piece % 2] = copy(claim(piece), offset(piece));
    }

    /// Lets the loan end while the copies to the device go on, and gives the last.
    DeviceEvent leave_running() {
        block_.reader = std::exchange(copies_, {})[(pieces() - 1) % 2];
        return *block_.reader;
    }

private:
    PinnedPool& pool_;
    std::size_t start_;
    std::size_t bytes_;
    std::size_t piece_bytes_;
    Block block_;
    std::array<std::optional<DeviceEvent>, 2> copies_;
};

PinnedPool::~PinnedPool() {
    for (const Block& block : idle_)
        if (block.reader) block.reader->wait_quietly();
}

std::optional<DeviceEvent> PinnedPool::write(const QueueHandle& queue, std::span<const std::byte> bytes,
                                             std::size_t unit, const Copy& copy) {
    if (bytes.empty()) return {};
    if (is_pinned(bytes)) {
        complete(copy({const_cast<std::byte*>(bytes.data()), bytes.size()}, 0));
        return {};
    }
    std::optional<DeviceEvent> last;
    share_out(bytes.size(), unit, [&](std::size_t start, std::size_t length) {
        Loan loan(*this, queue, start, length, unit);
        for (std::size_t piece = 0; piece < loan.pieces(); ++piece) {
            const std::span<std::byte> pinned = loan.claim(piece);
            std::memcpy(pinned.data(), &bytes[loan.offset(piece)], pinned.size());
            loan.start(piece, copy);
        }
        if (length == bytes.size())
            last = loan.leave_running();
        else
            loan.claim(loan.pieces() - 1);
    });
    return last;
}

void PinnedPool::read(const QueueHandle& queue, std::span<std::byte> bytes, std::size_t unit,
                      const Copy& copy) {
    if (bytes.empty()) return;
    if (is_pinned(bytes)) return complete(copy(bytes, 0));
    share_out(bytes.size(), unit, [&](std::size_t start, std::size_t length) {
        Loan loan(*this, queue, start, length, unit);
        loan.start(0, copy);
        for (std::size_t piece = 0; piece < loan.pieces(); ++piece) {
            if (piece + 1 < loan.pieces()) loan.start(piece + 1, copy);
            const std::span<std::byte> pinned = loan.claim(piece);
            std::memcpy(&bytes[loan.offset(piece)], pinned.data(), pinned.size());
        }
    });
}

std::shared_ptr<std::byte> PinnedPool::allocate(const QueueHandle& queue, std::size_t bytes) {
    const std::shared_ptr<std::byte> memory = allocate_pinned(queue, std::max<std::size_t>(bytes, 1));
    const std::shared_ptr<std::byte> given(memory.get(),
                                           [memory, owner = weak_from_this()](std::byte* start) {
                                               if (const auto pool = owner.lock(); pool && !is_forked()) {
                                                   const std::scoped_lock lock(pool->mutex_);
                                                   pool->allocated_.erase(start);
                                               }
                                           });
    const std::scoped_lock lock(mutex_);
    allocated_[memory.get()] = memory.get() + bytes;
    return given;
}

bool PinnedPool::is_pinned(std::span<const std::byte> bytes) {
    require_unforked();
    const std::scoped_lock lock(mutex_);
    const auto next = allocated_.upper_bound(bytes.data());
    return next != allocated_.begin() &&
           std::less_equal{}(bytes.data() + bytes.size(), std::prev(next)->second);
}

}  // namespace clarion
