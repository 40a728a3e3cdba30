#pragma once

#include "core/errors.hpp"
#include "onnx/builder.hpp"
#include "onnx/model.hpp"

namespace clarion::onnx {

/// Gives up on a valid node that Clarion cannot run.
template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fail(ErrorCode::unsupported, format, std::forward<Arguments>(arguments)...);
}

class Scope;

/// One ONNX node as its lowering sees it. It notes which inputs and attributes were looked at, so that one
/// which a lowering does not know is refused and never ignored.
class Call {
public:
    Call(const Scope& scope, const Node& node, std::int64_t opset,
         std::vector<std::optional<Operand>> inputs);

    Builder& builder() const;
    std::int64_t opset() const { return opset_; }
    std::size_t input_count() const { return inputs_.size(); }
    std::size_t output_count() const { return node_.outputs.size(); }
    bool wants_output(std::size_t index) const {
        return index < output_count() && !node_.outputs[index].empty();
    }

    std::optional<Operand> optional_input(std::size_t index);
    Operand input(std::size_t index);
    /// All of them, and at least one.
    std::vector<Operand> inputs();

    // The items of an input, which may be symbolic or data. Only offsets may be negative in a run.
    Shape sizes(std::size_t index);
    Shape offsets(std::size_t index);
    // The items of an input that must be constant when the model is loaded.
    Integers integers(std::size_t index);
    std::vector<float> floats(std::size_t index);
    /// A list that was an attribute in older opsets and is an optional input in newer ones.
    std::optional<Integers> integers(const std::string& attribute, std::size_t index);

    /// Has a refusal say what the operand depends on, so that sample inputs can supply it.
    void ask_to_know(const Operand& operand) const;
    void ask_for_sizes() const;
    /// Lowers the subgraph in an attribute, and gives its outputs.
    std::vector<Operand> expand(const std::string& attribute, const std::vector<Operand>& arguments = {});

    /// The results of another operator for these inputs and attributes.
    std::vector<Operand> apply(const std::string& operator_name,
                               const std::vector<std::optional<Operand>>& inputs,
                               std::map<std::string, Attribute> attributes = {}) const;
    /// The same with this node's attributes and outputs, for an operator that wraps another.
    std::vector<Operand> delegate(const std::string& operator_name,
                                  const std::vector<std::optional<Operand>>& inputs);

    template <typename Kind>
    std::optional<Kind> find(const std::string& attribute) {
        const Attribute* const value = look_up(attribute);
        if (value == nullptr) return {};
        if (const auto* const exact = std::get_if<Kind>(value)) return *exact;
        for (Attribute other : other_readings(*value))
            if (auto* const found = std::get_if<Kind>(&other)) return std::move(*found);
        fail(ErrorCode::invalid_argument, "the attribute '{}' has the wrong type", attribute);
    }

    template <typename Kind>
    Kind get(const std::string& attribute) {
        auto value = find<Kind>(attribute);
        if (!value) fail(ErrorCode::invalid_argument, "the attribute '{}' is missing", attribute);
        return std::move(*value);
    }

    std::int64_t integer(const std::string& attribute, std::int64_t usual);
    float number(const std::string& attribute, float usual);
    bool flag(const std::string& attribute, bool usual = false);

    /// What a text attribute selects. The first choice is the default, and any text but these is refused.
    template <typename Kind>
    Kind choose(const std::string& attribute,
                std::initializer_list<std::pair<std::string_view, Kind>> choices) {
        const std::string text = find<std::string>(attribute).value_or(std::string(choices.begin()->first));
        for (const auto& [name, choice] : choices)
            if (name == text) return choice;
        refuse("{} '{}' is not supported", attribute, text);
    }

    /// Refuses the node unless the attribute is absent or has this value.
    template <typename Kind>
    void support_only(const std::string& attribute, const Kind& value) {
        if (const Kind given = find<Kind>(attribute).value_or(value); given != value)
            refuse("{} '{}' is not supported", attribute, given);
    }

    /// Accepts attributes that have no effect in the cases that the lowering supports.
    void disregard(std::initializer_list<std::string> attributes) { read_attributes_.insert(attributes); }
    void refuse_unread() const;

private:
    /// The C API has only lists. One of a single item also serves as that item, and integers serve as floats.
    static std::vector<Attribute> other_readings(const Attribute& value);
    const Attribute* look_up(const std::string& attribute);
    template <typename Item>
    std::vector<Item> items(std::size_t index);

    const Scope& scope_;
    const Node& node_;
    std::int64_t opset_;
    std::vector<std::optional<Operand>> inputs_;
    std::set<std::size_t> read_inputs_;
    std::set<std::string> read_attributes_;
};

/// The one item of a list.
template <typename Item>
Item only(const std::vector<Item>& items) {
    require(items.size() == 1, "an input has {} values where one is expected", items.size());
    return items[0];
}

}  // namespace clarion::onnx
