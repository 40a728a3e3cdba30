#pragma once

#include <clarion/error.hpp>

#include <gtest/gtest.h>

#include <functional>

namespace clarion::testing {

/// Succeeds if the action throws an `Error` whose message contains `text`.
inline ::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view text) {
    try {
        action();
    } catch (const Error& error) {
        if (std::string_view(error.what()).find(text) != std::string_view::npos)
            return ::testing::AssertionSuccess();
        return ::testing::AssertionFailure() << "the message is: " << error.what();
    }
    return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace clarion::testing
