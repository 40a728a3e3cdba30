// Engines and what they make: events, memory and images.

#include "runtime/engine.hpp"
#include "api/c/boundary.hpp"
#include "device/kernel_library.hpp"

#include <list>

using namespace clarion;
using namespace clarion::c;

namespace {

struct DeviceList {
    std::list<DeviceView> views;
    std::vector<const clarion_device*> pointers;

    DeviceList() {
        for (const FoundDevice& found : find_devices())
            pointers.push_back(views.emplace_back(found.info, found.refusal).get());
    }
};

std::span<const std::byte> source(const void* data, std::size_t bytes) {
    return list(static_cast<const std::byte*>(data), bytes, "data");
}

std::span<std::byte> target(void* data, std::size_t bytes) {
    return list(static_cast<std::byte*>(data), bytes, "data");
}

}  // namespace

clarion_status clarion_list_devices(const clarion_device* const** devices, size_t* count) {
    return guarded([&] {
        static const DeviceList all;
        give_list(all.pointers, devices, count);
    });
}

clarion_status clarion_engine_create(const clarion_attribute* options, clarion_engine** engine) {
    return give_handle(engine, [&] { return Engine(read_fields<EngineOptions>(from_c(options))); });
}

void clarion_engine_release(clarion_engine* engine) { delete engine; }

clarion_status clarion_engine_device(const clarion_engine* engine, const clarion_device** device) {
    return give(device, [&] { return handle(engine).device.get(); });
}

clarion_status clarion_engine_on_warning(clarion_engine* engine, void (*callback)(const char*, void*),
                                         void* context) {
    return guarded([&] {
        present(callback, "callback");
        unwrap(engine).impl()->options.on_warning = [=](const std::string& message) {
            callback(message.c_str(), context);
        };
    });
}

clarion_status clarion_engine_on_build_progress(clarion_engine* engine,
                                                int (*callback)(size_t, size_t, void*), void* context) {
    return guarded([&] {
        present(callback, "callback");
        unwrap(engine).impl()->device.kernels().on_progress =
            unwrap(engine).impl()->options.on_build_progress = [=](std::size_t done, std::size_t total) {
                if (callback(done, total, context) == 0)
                    fail(ErrorCode::cancelled, "the build was cancelled");
            };
    });
}

clarion_status clarion_engine_statistic(const clarion_engine* engine, const char* name, int64_t* value) {
    return give(value, [&] {
        const Attributes statistics = write_fields(unwrap(engine).statistics());
        const auto found = statistics.find(text(name, "name"));
        require(found != statistics.end(), "there is no statistic '{}'; there are {}", name,
                join(map(statistics, [](const auto& entry) { return entry.first; })));
        return items::integer(found->second.front());
    });
}

clarion_status clarion_event_create(const clarion_engine* engine, clarion_event** event) {
    return give_handle(event, [&] { return unwrap(engine).create_user_event(); });
}

void clarion_event_release(clarion_event* event) { delete event; }

clarion_status clarion_event_signal(const clarion_event* event) {
    return guarded([&] { unwrap(event).signal(); });
}

clarion_status clarion_event_wait(const clarion_event* event) {
    return guarded([&] { unwrap(event).wait(); });
}

clarion_status clarion_event_wait_asleep(const clarion_event* event) {
    return guarded([&] { unwrap(event).wait_asleep(); });
}

clarion_status clarion_event_is_complete(const clarion_event* event, int* is_complete) {
    return give(is_complete, [&] { return unwrap(event).is_complete(); });
}

clarion_status clarion_event_on_complete(const clarion_event* event, void (*callback)(clarion_status, void*),
                                         void* context) {
    return guarded([&] {
        present(callback, "callback");
        unwrap(event).on_complete(
            [=](bool succeeded) { callback(succeeded ? CLARION_OK : CLARION_DEVICE_FAILED, context); });
    });
}

clarion_status clarion_memory_create(const clarion_engine* engine, const clarion_type* type, const char* kind,
                                     clarion_memory** memory) {
    return give_handle(memory, [&] {
        if (kind == nullptr) return unwrap(engine).allocate(from_c(type));
        return unwrap(engine).allocate(from_c(type), enumerator<MemoryKind>(kind, "kind"));
    });
}

void clarion_memory_release(clarion_memory* memory) { delete memory; }

clarion_status clarion_memory_type(const clarion_memory* memory, clarion_type* type) {
    Texts no_formulas;
    return give(type, [&] { return to_c(unwrap(memory).type(), no_formulas); });
}

clarion_status clarion_memory_kind(const clarion_memory* memory, const char** kind) {
    return give(kind, [&] { return handle(memory).kind.c_str(); });
}

clarion_status clarion_memory_write(const clarion_memory* memory, const void* data, size_t bytes) {
    return guarded([&] { unwrap(memory).write(source(data, bytes)); });
}

clarion_status clarion_memory_read(const clarion_memory* memory, void* data, size_t bytes) {
    return guarded([&] { unwrap(memory).read(target(data, bytes)); });
}

clarion_status clarion_memory_lock(clarion_memory* memory, void** data) {
    return give(data, [&] {
        const std::scoped_lock guard(handle(memory).mutex);
        return memory->locks.emplace_back(memory->value.lock()).get();
    });
}

clarion_status clarion_memory_unlock(clarion_memory* memory) {
    return guarded([&] {
        const std::scoped_lock guard(handle(memory).mutex);
        require(!memory->locks.empty(), "the memory is not locked through this handle");
        memory->locks.pop_back();
    });
}

clarion_status clarion_pinned_create(const clarion_engine* engine, size_t bytes, clarion_pinned** pinned) {
    return give_handle(pinned, [&] { return unwrap(engine).allocate_pinned(bytes); });
}

void clarion_pinned_release(clarion_pinned* pinned) { delete pinned; }

clarion_status clarion_pinned_data(const clarion_pinned* pinned, void** data) {
    return give(data, [&] { return unwrap(pinned).get(); });
}

clarion_status clarion_image_create(const clarion_engine* engine, const char* format, int64_t width,
                                    int64_t height, clarion_image** image) {
    return give_handle(image, [&] {
        return Image(unwrap(engine), enumerator<PixelFormat>(format, "format"), width, height);
    });
}

clarion_status clarion_image_from_memory(const clarion_memory* memory, const char* format, int64_t width,
                                         int64_t height, int64_t pitch, clarion_image** image) {
    return give_handle(image, [&] {
        return Image(unwrap(memory), enumerator<PixelFormat>(format, "format"), width, height, pitch);
    });
}

void clarion_image_release(clarion_image* image) { delete image; }

clarion_status clarion_image_describe(const clarion_image* image, const char** format, int64_t* width,
                                      int64_t* height) {
    return guarded([&] {
        std::tie(present(format, "format"), present(width, "width"), present(height, "height")) =
            std::tuple(handle(image).format.c_str(), unwrap(image).width(), unwrap(image).height());
    });
}

clarion_status clarion_image_write(const clarion_image* image, const void* data, size_t bytes) {
    return guarded([&] { unwrap(image).write(source(data, bytes)); });
}

clarion_status clarion_image_read(const clarion_image* image, void* data, size_t bytes) {
    return guarded([&] { unwrap(image).read(target(data, bytes)); });
}
