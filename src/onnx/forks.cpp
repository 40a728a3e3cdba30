#include "onnx/forks.hpp"

#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "onnx/call.hpp"
#include "onnx/idioms.hpp"
#include "onnx/run_time_sizes.hpp"
#include "onnx/sequence.hpp"

namespace clarion::onnx {
namespace {

using Operands = std::vector<Operand>;

/// Each case is another copy of all the nodes that use it.
constexpr std::size_t most_cases = 64;

Operands cases_of(const Operand& value) {
    if (!value.fork()) return {value};
    Operands cases = cases_of(value.fork()->if_true);
    for (const Operand& other : cases_of(value.fork()->if_false)) cases.push_back(other);
    return cases;
}

Operand fork_of(const Operand& condition, const Operand& if_true, const Operand& if_false) {
    if (cases_of(if_true).size() + cases_of(if_false).size() > most_cases)
        refuse("a rank depends on data in more than {} ways", most_cases);
    return {condition.builder(), std::make_shared<const Fork>(Fork{condition, if_true, if_false})};
}

Operand assuming(const Operand& value, const Operand& condition, bool truth) {
    const Fork* const fork = value.fork();
    if (!fork) return value;
    if (fork->condition.value() == condition.value())
        return assuming(truth ? fork->if_true : fork->if_false, condition, truth);
    return fork_of(fork->condition, assuming(fork->if_true, condition, truth),
                   assuming(fork->if_false, condition, truth));
}

Operand choose_tensor(const Operand& condition, const Operand& if_true, const Operand& if_false) {
    const Condition choice{widened(if_true.shape(), if_false)};
    return condition.builder().add_several(choice, {condition, if_true, if_false})[0];
}

Operand choose_sequence(const Operand& condition, const Operand& if_true, const Operand& if_false) {
    const Operands* const first = if_true.sequence()->items();
    const Operands* const second = if_false.sequence()->items();
    if (first && second && first->size() == second->size()) {
        Operands items;
        for (std::size_t index = 0; index < first->size(); ++index)
            items.push_back(choose(condition, (*first)[index], (*second)[index]));
        return sequence_of(condition.builder(), items);
    }
    const auto [yes, no] = common_stacks(*if_true.sequence(), *if_false.sequence());
    Operands parts = yes.parts();
    const Operands others = no.parts();
    for (std::size_t index = 0; index < parts.size(); ++index)
        parts[index] = choose_tensor(condition, parts[index], others[index]);
    return sequence_of(yes.with_parts(parts));
}

/// True for the stuff of shape arithmetic, which would become data in a `Condition`.
bool is_known(const Operand& value) {
    return value.is_tensor() && is_short(value.type()) && !is_real(value.element()) && value.known();
}

/// The value, where the condition is `truth`. Otherwise the run ends, since -1 is no size.
Operand only_if(const Operand& condition, bool truth, const Operand& value, const std::string& reason) {
    if (!value.is_tensor() || is_known(value)) return value;
    Builder& builder = value.builder();
    const std::string symbol =
        fmt::format("{} (with the rank of this run, {})", builder.new_symbol(), reason);
    builder.add_several(ReadSizes{{symbol}}, {builder.size(-1)});
    const Operand never =
        item_at(value.scalar(0).reshape({1}), 0, Dimension::symbol(symbol)).then(Broadcast{value.shape()});
    return truth ? choose_tensor(condition, value, never) : choose_tensor(condition, never, value);
}

Published publish_at(const Operand& value, std::int64_t rank) {
    const Fork* const fork = value.fork();
    if (!fork)
        return {value.reshape(joined(Shape(rank - value.rank(), 1), value.shape())),
                value.builder().size(value.rank())};
    const Published yes = publish_at(fork->if_true, rank);
    const Published no = publish_at(fork->if_false, rank);
    return {choose_tensor(fork->condition, yes.tensor, no.tensor),
            choose_tensor(fork->condition, *yes.rank, *no.rank)};
}

}  // namespace

Operand choose(const Operand& condition, const Operand& if_true, const Operand& if_false) {
    if (if_true.sequence() && if_false.sequence()) return choose_sequence(condition, if_true, if_false);
    const bool can_merge = if_true.is_tensor() && if_false.is_tensor() && if_true.rank() == if_false.rank() &&
                           !(is_known(if_true) && is_known(if_false) && if_true.shape() != if_false.shape());
    return can_merge ? choose_tensor(condition, if_true, if_false) : fork_of(condition, if_true, if_false);
}

Operands for_each_case(const Inputs& inputs, const std::function<Operands(const Inputs&)>& lower) {
    const auto forked =
        std::ranges::find_if(inputs, [](const auto& input) { return input && input->fork(); });
    if (forked == inputs.end()) return lower(inputs);
    const Operand condition = (*forked)->fork()->condition;

    std::optional<std::string> failure;
    const auto lower_case = [&](bool truth) {
        const auto assume = [&](const std::optional<Operand>& input) {
            return input ? assuming(*input, condition, truth) : input;
        };
        try {
            return for_each_case(map(inputs, assume), lower);
        } catch (const Error& error) {
            if (failure || error.code() != ErrorCode::invalid_argument) throw;
            failure = error.what();
            return Operands();
        }
    };
    Operands yes = lower_case(true);
    const Operands no = lower_case(false);
    if (failure)
        return map(yes.empty() ? no : yes,
                   [&](const Operand& result) { return only_if(condition, no.empty(), result, *failure); });
    for (std::size_t index = 0; index < yes.size(); ++index) {
        const bool are_known = is_known(yes[index]) && is_known(no.at(index));
        if (!are_known)
            yes[index] = choose(condition, yes[index], no.at(index));
        else if (yes[index].type() != no[index].type() ||
                 yes[index].known()->items != no[index].known()->items)
            yes[index] = fork_of(condition, yes[index], no[index]);
    }
    return yes;
}

std::optional<Published> publish(const Operand& value) {
    const Operands cases = cases_of(value);
    if (!std::ranges::all_of(cases, &Operand::is_tensor)) return {};
    if (cases.size() == 1) return Published{value};
    const auto [lowest, highest] = std::ranges::minmax(map(cases, std::mem_fn(&Operand::rank)));
    const Published published = publish_at(value, highest);
    return lowest == highest ? Published{published.tensor} : published;
}

}  // namespace clarion::onnx
