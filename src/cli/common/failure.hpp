#pragma once

#include <clarion/error.hpp>

#include <new>

namespace clarion::cli {

/// An argument that is malformed in a way that only its command can tell.
struct WrongCall : std::runtime_error {
    using runtime_error::runtime_error;
};

/// All that a user needs to know of an exception that ends a command.
inline std::string describe(const std::exception& error) {
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "the host is out of memory";
    const auto* const own = dynamic_cast<const Error*>(&error);
    return own == nullptr || own->log().empty() ? error.what() : error.what() + ("\n" + own->log());
}

}  // namespace clarion::cli
