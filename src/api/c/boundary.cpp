#include "api/c/boundary.hpp"

#include "core/interrupt.hpp"
#include "core/shape.hpp"

namespace clarion::c {
namespace {

static_assert(CLARION_MAX_RANK == max_rank);
static_assert(CLARION_INVALID_ARGUMENT == static_cast<int>(ErrorCode::invalid_argument) &&
              CLARION_CANCELLED == static_cast<int>(ErrorCode::cancelled));

struct Failure {
    /// Keeps alive what the others point into. Unlike a copy of the text, it needs no allocation.
    std::exception_ptr exception;
    const char* message = "";
    const char* node = "";
    const char* log = "";
};

thread_local Failure last_failure;

Tensor tensor_from_c(const clarion_tensor& tensor) {
    TensorType type = from_c(&tensor.type);
    const auto bytes = list(static_cast<const std::byte*>(tensor.data), byte_count(type).value(), "data");
    return {std::move(type), std::vector(bytes.begin(), bytes.end())};
}

template <typename Value>
Attribute items_of(const clarion_attribute& attribute, const auto& convert) {
    const auto values = list(static_cast<const Value*>(attribute.values), attribute.count, attribute.name);
    return map(values, [&](const Value& value) { return Item(convert(value)); });
}

Attribute attribute_from_c(const clarion_attribute& attribute) {
    switch (attribute.kind) {
        case CLARION_ATTRIBUTE_INTEGERS: return items_of<std::int64_t>(attribute, std::identity());
        case CLARION_ATTRIBUTE_FLOATS: return items_of<double>(attribute, std::identity());
        case CLARION_ATTRIBUTE_TEXTS:
            return items_of<const char*>(attribute,
                                         [&](const char* each) { return text(each, attribute.name); });
        case CLARION_ATTRIBUTE_TENSORS: return items_of<clarion_tensor>(attribute, tensor_from_c);
    }
    fail(ErrorCode::invalid_argument, "the attribute '{}' is of no known kind", attribute.name);
}

}  // namespace

DeviceView::DeviceView(const DeviceInfo& info, const std::string& refusal) {
    for (const MemoryKind kind : info.memory_kinds) memory_kinds_.push_back(texts_.keep(enum_name(kind)));
    memory_kinds_.push_back(nullptr);
    device_ = {.name = texts_.keep(info.name),
               .platform = texts_.keep(info.platform),
               .driver = texts_.keep(info.driver),
               .kind = texts_.keep(enum_name(info.kind)),
               .compute_units = info.compute_units,
               .memory_bytes = info.memory_bytes,
               .memory_kinds = memory_kinds_.data(),
               .refusal = refusal.empty() ? nullptr : texts_.keep(refusal)};
}

clarion_status record_failure() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        last_failure = {std::current_exception(), error.what(), error.node().c_str(), error.log().c_str()};
        return static_cast<clarion_status>(error.code());
    } catch (const Interrupted& interrupted) {
        last_failure = {std::current_exception(), interrupted.what()};
        return CLARION_CANCELLED;
    } catch (const std::bad_alloc&) {
        last_failure = {.message = "the host is out of memory"};
        return CLARION_OUT_OF_MEMORY;
    } catch (const std::exception& error) {
        last_failure = {std::current_exception(), error.what()};
    } catch (...) {
        last_failure = {.message = "an unknown exception was thrown"};
    }
    return CLARION_INTERNAL_ERROR;
}

TensorType from_c(const clarion_type* type) {
    require(present(type, "type").rank <= max_rank, "the rank {} is above the limit of {}", type->rank,
            max_rank);
    TensorType result{parse_element_type(text(type->element, "element")),
                      {type->sizes, type->sizes + type->rank}};
    for (const Dimension& size : result.shape) require(size.value() >= 0, "{} has a negative size", result);
    return result;
}

Attributes from_c(const clarion_attribute* attributes) {
    Attributes result;
    for (; attributes != nullptr && attributes->name != nullptr; ++attributes)
        std::ranges::move(attribute_from_c(*attributes), std::back_inserter(result[attributes->name]));
    return result;
}

Progress from_c(clarion_progress progress, void* context) {
    if (progress == nullptr) return {};
    return [=](double fraction) { return progress(fraction, context) != 0; };
}

clarion_type to_c(const TensorType& type, Texts& texts) {
    // The names of element types are literals, so they are static and end with a zero.
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    clarion_type result{.element = to_string(type.element).data(), .rank = type.shape.size()};
    for (std::size_t axis = 0; const Dimension& size : type.shape) {
        result.sizes[axis] = size.is_constant() ? size.value() : -1;
        result.formulas[axis++] = size.is_constant() ? nullptr : texts.keep(formula_of(size));
    }
    return result;
}

std::vector<clarion_port> to_c(const std::vector<Port>& ports, Texts& texts) {
    return map(ports,
               [&](const Port& port) { return clarion_port{texts.keep(port.name), to_c(port.type, texts)}; });
}

}  // namespace clarion::c

const char* clarion_error_message() { return clarion::c::last_failure.message; }

const char* clarion_error_node() { return clarion::c::last_failure.node; }

const char* clarion_error_log() { return clarion::c::last_failure.log; }

clarion_status clarion_set_interrupt_check(clarion_interrupt_check check, void* context) {
    return clarion::c::guarded([&] {
        const auto ask = [=] { return check(context) != 0; };
        clarion::exchange_interrupt_check(check == nullptr ? nullptr : clarion::InterruptCheck(ask));
    });
}

const char* clarion_version() { return CLARION_VERSION; }
