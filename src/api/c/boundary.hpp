#pragma once

// What all functions of the C API share: the handles, and the conversion of arguments and exceptions.

#include "core/attributes.hpp"

#include <clarion/clarion.h>
#include <clarion/clarion.hpp>

#include <mutex>

namespace clarion::c {

/// Owns the text that C structs point to.
class Texts {
public:
    const char* keep(std::string_view text) { return texts_.emplace(text).first->c_str(); }

private:
    std::set<std::string> texts_;
};

/// A `clarion_device` with all that it points to.
class DeviceView {
public:
    explicit DeviceView(const DeviceInfo& info, const std::string& refusal = {});
    DeviceView(const DeviceView&) = delete;
    DeviceView& operator=(const DeviceView&) = delete;

    const clarion_device* get() const { return &device_; }

private:
    Texts texts_;
    std::vector<const char*> memory_kinds_;
    clarion_device device_;
};

/// Keeps the exception in flight for `clarion_error_message`, and gives its status.
clarion_status record_failure() noexcept;

/// The one place where exceptions stop.
clarion_status guarded(const auto& action) noexcept {
    try {
        action();
        return CLARION_OK;
    } catch (...) {
        return record_failure();
    }
}

template <typename T>
T& present(T* pointer, std::string_view name) {
    require(pointer != nullptr, "the argument '{}' is NULL", name);
    return *pointer;
}

/// Stores what `make` gives. It is not called if there is nowhere to store it.
template <typename Result>
clarion_status give(Result* result, const auto& make) noexcept {
    return guarded([&] {
        require(result != nullptr, "the argument for the result is NULL");
        *result = make();
    });
}

/// The same for a new handle around what `make` gives.
template <typename Handle>
clarion_status give_handle(Handle** handle, const auto& make) noexcept {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `give` catches it.
    return give(handle, [&] { return new Handle{make()}; });
}

template <typename T>
std::span<T> list(T* items, std::size_t count, std::string_view name) {
    return {count == 0 ? nullptr : &present(items, name), count};
}

inline std::string text(const char* letters, std::string_view name) { return &present(letters, name); }

template <typename Enum>
Enum enumerator(const char* name, std::string_view argument) {
    return items::read<Enum>(text(name, argument));
}

TensorType from_c(const clarion_type* type);
Attributes from_c(const clarion_attribute* attributes);
Progress from_c(clarion_progress progress, void* context);
clarion_type to_c(const TensorType& type, Texts& texts);
std::vector<clarion_port> to_c(const std::vector<Port>& ports, Texts& texts);

}  // namespace clarion::c

// NOLINTBEGIN(readability-identifier-naming): clarion.h names these.
struct clarion_engine {
    static constexpr std::string_view name = "engine";
    clarion::Engine value;
    clarion::c::DeviceView device{value.device()};
};

struct clarion_event {
    static constexpr std::string_view name = "event";
    clarion::Event value;
};

struct clarion_generator {
    static constexpr std::string_view name = "generator";
    clarion::Generator value;
};

struct clarion_image {
    static constexpr std::string_view name = "image";
    clarion::Image value;
    std::string format{clarion::enum_name(value.format())};
};

struct clarion_memory {
    static constexpr std::string_view name = "memory";
    clarion::Memory value;
    std::string kind{clarion::enum_name(value.kind())};
    std::mutex mutex;
    std::vector<std::shared_ptr<std::byte>> locks;
};

struct clarion_network {
    static constexpr std::string_view name = "network";
    clarion::Network value;
};

struct clarion_pinned {
    static constexpr std::string_view name = "pinned";
    std::shared_ptr<std::byte> value;
};

struct clarion_program {
    static constexpr std::string_view name = "program";
    clarion::Program value;
    clarion::c::Texts texts;
    std::vector<clarion_port> inputs = to_c(value.inputs(), texts);
    std::vector<clarion_port> outputs = to_c(value.outputs(), texts);
};

struct clarion_sequence {
    static constexpr std::string_view name = "sequence";
    clarion::Sequence value;
};

struct clarion_tiled {
    static constexpr std::string_view name = "tiled";
    clarion::TiledNetwork value;
    clarion::c::Texts texts;
    std::vector<clarion_port> inputs = to_c(value.inputs(), texts);
    std::vector<clarion_port> outputs = to_c(value.outputs(), texts);
};

struct clarion_topology {
    static constexpr std::string_view name = "topology";
    clarion::Topology value;
    clarion::c::Texts texts;
    std::vector<clarion_port> inputs;
    std::vector<clarion_port> outputs;
};
// NOLINTEND(readability-identifier-naming)

namespace clarion::c {

template <typename Handle>
Handle& handle(Handle* pointer) {
    return present(pointer, Handle::name);
}

/// The C++ object behind a handle.
template <typename Handle>
auto& unwrap(Handle* pointer) {
    return handle(pointer).value;
}

template <typename Handle>
auto unwrap(Handle* const* handles, std::size_t count) {
    return map(list(handles, count, Handle::name), [](const Handle* each) { return unwrap(each); });
}

template <typename Entry>
void give_list(const std::vector<Entry>& entries, const Entry** first, std::size_t* count) {
    require(first != nullptr && count != nullptr, "an argument for the result is NULL");
    *first = entries.data();
    *count = entries.size();
}

}  // namespace clarion::c
