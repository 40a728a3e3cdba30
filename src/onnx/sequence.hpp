#pragma once

// ONNX's sequences of tensors. They exist only in the importer, which spells them in tensors.

#include "onnx/builder.hpp"

namespace clarion::onnx {

/// Items of one rank, as many as a run may tell, along the first axis of one tensor.
struct Stack {
    /// Each item is padded to the largest sizes.
    Operand padded;
    /// For each axis of `padded` along which the items may differ, the i64 vector of their own sizes.
    std::map<std::int64_t, Operand> sizes;

    const Dimension& count() const { return padded.shape()[0]; }
    /// The tensors that it consists of, and a stack of the same form that consists of others.
    std::vector<Operand> parts() const;
    Stack with_parts(std::span<const Operand> others) const;
    /// The same items, with their sizes listed wherever `other` lists its own.
    Stack with_sizes_like(const Stack& other) const;
    /// No items. Of the sizes, it keeps those that use none but the builder's first `symbol_count` symbols.
    Stack emptied(std::size_t symbol_count) const;

    Operand at(const Operand& position) const;
    Stack slice(const Dimension& start, const Dimension& length) const;
    /// ONNX's ConcatFromSequence.
    Operand concatenated(std::int64_t axis, bool is_new_axis) const;
};

/// The items of all the stacks, of which there is at least one.
Stack join_stacks(std::vector<Stack> stacks);

struct Sequence {
    /// A list for as long as the positions are constants, which costs nothing in a run.
    std::variant<std::vector<Operand>, Stack> content;

    const std::vector<Operand>* items() const { return std::get_if<std::vector<Operand>>(&content); }
    /// True if nothing is known of its items, not even their rank.
    bool is_blank() const { return items() && items()->empty(); }
    /// It must not be blank.
    Stack stack() const;
};

Operand sequence_of(Builder& builder, std::vector<Operand> items);
Operand sequence_of(const Stack& stack);

/// Two sequences, of which one may be blank, as stacks of the same form.
std::pair<Stack, Stack> common_stacks(const Sequence& first, const Sequence& second);

}  // namespace clarion::onnx
