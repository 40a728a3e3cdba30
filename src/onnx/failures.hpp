#pragma once

#include <clarion/error.hpp>

#include <set>
#include <string>
#include <vector>

namespace clarion::onnx {

/// All that is wrong with one model, so that its user learns of it at once.
class Failures {
public:
    void add_missing_operator(const std::string& name) { missing_operators_.insert(name); }
    /// `place` is, for example, "node 'conv1' (Conv)".
    void add(const std::string& place, const Error& error);
    void throw_if_any(bool could_use_samples) const;

private:
    std::set<std::string> missing_operators_;
    std::vector<std::string> others_;
    ErrorCode code_ = ErrorCode::unsupported;
};

}  // namespace clarion::onnx
