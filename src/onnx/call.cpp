#include "onnx/call.hpp"

#include "core/utility.hpp"
#include "onnx/run_time_sizes.hpp"
#include "onnx/scope.hpp"

namespace clarion::onnx {
namespace {

/// Asks for the inputs that these steps depend on. Says whether they also depend on symbols.
bool ask_for_inputs(Context& context, std::set<std::size_t> open) {
    bool uses_sizes = false;
    // Steps come after their inputs, so one sweep backward finds all.
    for (; !open.empty(); open.erase(std::prev(open.end()))) {
        const Builder::Step& step = context.builder.steps()[*open.rbegin()];
        if (std::holds_alternative<Input>(step.primitive)) context.wanted_inputs.insert(step.name);
        uses_sizes = uses_sizes || step.symbolic;
        for (const Value input : step.inputs) open.insert(input.node);
    }
    return uses_sizes;
}

}  // namespace

Call::Call(const Scope& scope, const Node& node, std::int64_t opset,
           std::vector<std::optional<Operand>> inputs)
    : scope_(scope), node_(node), opset_(opset), inputs_(std::move(inputs)) {}

Builder& Call::builder() const { return scope_.context.builder; }

std::optional<Operand> Call::optional_input(std::size_t index) {
    read_inputs_.insert(index);
    return index < inputs_.size() ? inputs_[index] : std::nullopt;
}

Operand Call::input(std::size_t index) {
    const auto operand = optional_input(index);
    if (!operand) fail(ErrorCode::invalid_argument, "input {} is missing", index);
    return *operand;
}

std::vector<Operand> Call::inputs() {
    std::vector<Operand> operands{input(0)};
    while (operands.size() < inputs_.size()) operands.push_back(input(operands.size()));
    return operands;
}

template <typename Item>
std::vector<Item> Call::items(std::size_t index) {
    const auto value = input(index).known();
    if (!value) {
        ask_to_know(input(index));
        refuse("its input '{}' must be known when the model is loaded", node_.inputs[index]);
    }
    return map(value->items, [&](const ShapeValue::Item& item) {
        require(std::holds_alternative<Item>(item), "its input '{}' cannot be {}", node_.inputs[index],
                value->type);
        return std::get<Item>(item);
    });
}

Shape Call::sizes(std::size_t index) { return read_sizes(input(index)); }

Shape Call::offsets(std::size_t index) { return read_offsets(input(index)); }

std::vector<float> Call::floats(std::size_t index) { return items<float>(index); }

Integers Call::integers(std::size_t index) {
    return map(items<Dimension>(index), [&](const Dimension& size) {
        if (!size.is_constant()) {
            ask_to_know(input(index));
            refuse("its input '{}' must not depend on a symbolic size", node_.inputs[index]);
        }
        return size.value();
    });
}

std::optional<Integers> Call::integers(const std::string& attribute, std::size_t index) {
    if (optional_input(index)) return integers(index);
    return find<Integers>(attribute);
}

void Call::ask_to_know(const Operand& operand) const {
    if (ask_for_inputs(scope_.context, {operand.value().node})) ask_for_sizes();
}

void Call::ask_for_sizes() const {
    scope_.context.wants_sizes = true;
    // Shapes are tried first, since fixing a value may mean a new program for each run.
    std::set<std::size_t> reads;
    for (std::size_t index = 0; const Builder::Step& step : builder().steps()) {
        if (std::holds_alternative<Input>(step.primitive) && !is_constant(step.types[0].shape)) return;
        if (std::holds_alternative<ReadSizes>(step.primitive)) reads.insert(index);
        ++index;
    }
    ask_for_inputs(scope_.context, reads);
}

std::vector<Operand> Call::expand(const std::string& attribute, const std::vector<Operand>& arguments) {
    return scope_.expand(*get<Subgraph>(attribute), arguments);
}

std::vector<Operand> Call::apply(const std::string& operator_name,
                                 const std::vector<std::optional<Operand>>& inputs,
                                 std::map<std::string, Attribute> attributes) const {
    const Node node{.outputs = {"result"}, .attributes = std::move(attributes)};
    Call call(scope_, node, newest_opset, {});
    std::vector<Operand> results = call.delegate(operator_name, inputs);
    call.refuse_unread();
    return results;
}

std::vector<Operand> Call::delegate(const std::string& operator_name,
                                    const std::vector<std::optional<Operand>>& inputs) {
    Node node = node_;
    node.inputs.resize(inputs.size());
    Call call(scope_, node, newest_opset, inputs);
    std::vector<Operand> results = all_operators().at(operator_name)(call);
    read_attributes_.merge(call.read_attributes_);
    return results;
}

std::int64_t Call::integer(const std::string& attribute, std::int64_t usual) {
    return find<std::int64_t>(attribute).value_or(usual);
}

float Call::number(const std::string& attribute, float usual) {
    return find<float>(attribute).value_or(usual);
}

bool Call::flag(const std::string& attribute, bool usual) { return integer(attribute, usual ? 1 : 0) != 0; }

void Call::refuse_unread() const {
    for (const auto& attribute : node_.attributes)
        if (!read_attributes_.contains(attribute.first))
            refuse("the attribute '{}' is not supported", attribute.first);
    for (std::size_t index = 0; index < inputs_.size(); ++index)
        if (inputs_[index] && !read_inputs_.contains(index))
            refuse("input {} ('{}') is not supported", index, node_.inputs[index]);
}

std::vector<Attribute> Call::other_readings(const Attribute& value) {
    std::vector<Attribute> readings;
    const auto add_list = [&](const auto& list) {
        readings.emplace_back(list);
        if (list.size() == 1) readings.emplace_back(list[0]);
    };
    if (const auto* const texts = std::get_if<std::vector<std::string>>(&value)) add_list(*texts);
    if (const auto* const numbers = std::get_if<std::vector<float>>(&value)) add_list(*numbers);
    if (const auto* const whole = std::get_if<Integers>(&value)) {
        add_list(*whole);
        add_list(std::vector<float>(whole->begin(), whole->end()));
    }
    return readings;
}

const Attribute* Call::look_up(const std::string& attribute) {
    read_attributes_.insert(attribute);
    const auto found = node_.attributes.find(attribute);
    if (found == node_.attributes.end()) return nullptr;
    if (const auto* const unsupported = std::get_if<Unsupported>(&found->second))
        refuse("attribute '{}': {}", attribute, unsupported->reason);
    return &found->second;
}

}  // namespace clarion::onnx
