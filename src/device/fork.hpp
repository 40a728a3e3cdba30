#pragma once

// A child of `fork` inherits a driver's queues and locks but not its threads, so its calls would never
// return.

namespace clarion {

/// True in a child that was forked after the first `require_unforked`. It must not even release an object.
bool is_forked() noexcept;

/// Comes before any use of the driver, and before any lock that is held across one.
void require_unforked();

}  // namespace clarion
