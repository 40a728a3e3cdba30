#pragma once

#include "core/shape.hpp"

namespace clarion {

/// For as long as it lives, `typical` on the calling thread takes these values for their symbols.
class TypicalSizes {
public:
    explicit TypicalSizes(Bindings values);
    TypicalSizes(const TypicalSizes&) = delete;
    TypicalSizes& operator=(const TypicalSizes&) = delete;
    ~TypicalSizes();

private:
    Bindings former_;
};

}  // namespace clarion
