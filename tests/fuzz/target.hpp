#pragma once

// A target defines `read`. It may refuse its file with an `Error`; anything else is a finding.

#include "tests/embedding/scratch.hpp"

#include <cstdint>

namespace clarion::testing {

/// `content` goes into `folder` under whatever name the target needs.
void read(const tests::ScratchFolder& folder, std::string content);

}  // namespace clarion::testing

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) try {
    static const clarion::tests::ScratchFolder folder;
    clarion::testing::read(folder, {bytes, bytes + size});
    return 0;
} catch (const clarion::Error&) {
    return 0;
}
