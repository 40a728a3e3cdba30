#include "core/mapped_file.hpp"

#include "core/errors.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>
#include <mutex>

namespace clarion {
namespace {

/// The importer and the compiler read small constants at any time.
constexpr std::size_t smallest_mapped_tensor = 64 << 10;

using Status = struct stat;

bool is_same_file(const Status& left, const Status& right) {
    return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

bool has_same_contents(const Status& left, const Status& right) {
    return left.st_size == right.st_size && left.st_mtim.tv_sec == right.st_mtim.tv_sec &&
           left.st_mtim.tv_nsec == right.st_mtim.tv_nsec;
}

struct Descriptor {
    int number;

    ~Descriptor() {
        if (number >= 0) close(number);
    }
};

[[noreturn]] void cannot_map(const std::filesystem::path& path) {
    fail(ErrorCode::invalid_file, "cannot map {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

struct MappedFile::Mapping {
    ~Mapping() {
        if (!bytes.empty()) munmap(bytes.data(), bytes.size());
    }

    std::filesystem::path path;
    Status status{};
    std::span<std::byte> bytes;
};

struct MappedFile::Registry {
    static Registry& get() {
        static Registry registry;
        return registry;
    }

    /// Needs the lock.
    std::shared_ptr<const Mapping> find(const auto& is_wanted) const {
        for (const auto& each : mappings)
            if (auto mapping = each.lock(); mapping && is_wanted(*mapping)) return mapping;
        return {};
    }

    std::mutex mutex;
    std::vector<std::weak_ptr<const Mapping>> mappings;
};

MappedFile::MappedFile(const std::filesystem::path& path) {
    const auto made = std::make_shared<Mapping>();
    made->path = std::filesystem::absolute(path);
    const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (file.number < 0 || fstat(file.number, &made->status) != 0) cannot_map(path);

    Registry& registry = Registry::get();
    const std::scoped_lock lock(registry.mutex);
    mapping_ = registry.find([&](const Mapping& other) {
        return is_same_file(other.status, made->status) && has_same_contents(other.status, made->status);
    });
    if (mapping_) return;
    const std::size_t size = made->status.st_size;
    void* const address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
    if (address == MAP_FAILED) cannot_map(path);
    made->bytes = {static_cast<std::byte*>(address), size};
    std::erase_if(registry.mappings, std::mem_fn(&std::weak_ptr<const Mapping>::expired));
    registry.mappings.push_back(mapping_ = made);
}

std::span<const std::byte> MappedFile::bytes() const { return mapping_->bytes; }

Tensor MappedFile::tensor(TensorType type, std::span<const std::byte> part) const {
    if (part.size() < smallest_mapped_tensor) return {std::move(type), std::vector(part.begin(), part.end())};
    return {std::move(type), part, mapping_};
}

void MappedFile::require_unchanged(std::span<const std::byte> bytes) {
    if (bytes.size() < smallest_mapped_tensor) return;
    Registry& registry = Registry::get();
    const std::scoped_lock lock(registry.mutex);
    const auto mapping = registry.find([&](const Mapping& each) {
        return std::less_equal{}(each.bytes.data(), bytes.data()) &&
               std::less_equal{}(bytes.data(), &each.bytes.back());
    });
    // A file that was removed, or replaced by another, lives on for its mapping.
    if (Status now{}; mapping && stat(mapping->path.c_str(), &now) == 0 &&
                      is_same_file(now, mapping->status) && !has_same_contents(now, mapping->status))
        fail(ErrorCode::invalid_file, "{} has changed since the model was loaded; load it again",
             mapping->path.string());
}

}  // namespace clarion
