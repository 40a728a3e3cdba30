#include "api/generation/stepper.hpp"

#include "core/ports.hpp"
#include "onnx/decoder/decoder.hpp"

namespace clarion {
namespace {

using onnx::PagedDecoder;

const Shape& table_shape(const Program& program) {
    return program.inputs()[find_port(program.inputs(), "input", PagedDecoder::table)].type.shape;
}

}  // namespace

Integers StartedStep::drawn() const {
    done.wait();
    return drawn_memory.read().to_integers();
}

std::vector<float> StartedStep::logits() const {
    done.wait();
    return logits_memory.read().to_floats();
}

Stepper::Stepper(const Engine& engine, const Program& program, const PagePool& pool)
    : engine_(engine),
      network_(program),
      rows_(table_shape(program)[0].value()),
      most_pages_(table_shape(program)[1].value()) {
    pool.bind(network_);
    for (Slots* slots : {&next_, &last_}) slots->drawn = engine.allocate({ElementType::i64, {rows_, 1}});
}

StartedStep Stepper::start(const StepInputs& inputs) {
    std::vector<std::int32_t> lengths(rows_, -1);
    std::vector<std::int32_t> table(rows_ * most_pages_, -1);
    std::vector<std::array<float, 4>> settings(rows_);
    for (std::size_t row = 0; row < inputs.rows.size(); ++row) {
        lengths[row] = static_cast<std::int32_t>(inputs.rows[row].length);
        std::ranges::copy(inputs.rows[row].pages, &table[row * most_pages_]);
        settings[row] = inputs.rows[row].settings;
    }
    using enum ElementType;
    supply(PagedDecoder::lengths, next_.lengths, {i32, {rows_}}, std::as_bytes(std::span(lengths)));
    supply(PagedDecoder::table, next_.table, {i32, {rows_, most_pages_}}, std::as_bytes(std::span(table)));
    supply(PagedDecoder::settings, next_.settings, {f32, {rows_, 4}}, std::as_bytes(std::span(settings)));
    if (inputs.tokens.empty()) {
        network_.set_input(PagedDecoder::tokens, last_.drawn.value());
    } else {
        const std::int64_t each = std::ssize(inputs.tokens) / std::ssize(inputs.rows);
        Integers tokens = inputs.tokens;
        tokens.resize(rows_ * each);
        supply(PagedDecoder::tokens, next_.tokens, {i64, {rows_, each}}, std::as_bytes(std::span(tokens)));
    }
    network_.set_output(PagedDecoder::drawn, next_.drawn.value());
    const Event done = network_.execute();
    std::swap(next_, last_);
    return {done, last_.drawn.value(), network_.output(PagedDecoder::logits)};
}

void Stepper::supply(const std::string& name, Slot& slot, const TensorType& type,
                     std::span<const std::byte> bytes) {
    if (!slot.memory || slot.memory->type() != type) slot = {engine_.allocate(type)};
    if (!std::ranges::equal(bytes, slot.contents)) {
        slot.contents.clear();
        slot.memory->write(bytes);
        slot.contents.assign(bytes.begin(), bytes.end());
    }
    network_.set_input(name, *slot.memory);
}

}  // namespace clarion
