#include "api/c/boundary.hpp"

using namespace clarion;
using namespace clarion::c;

namespace {

Integers tokens_of(const int64_t* tokens, size_t count) {
    const auto listed = list(tokens, count, "tokens");
    return {listed.begin(), listed.end()};
}

}  // namespace

clarion_status clarion_generator_create(const clarion_engine* engine, const char* onnx_file, int64_t context,
                                        const clarion_attribute* options, clarion_generator** generator) {
    return give_handle(generator, [&] {
        return Generator(unwrap(engine), text(onnx_file, "onnx_file"), context,
                         read_fields<CompileOptions>(from_c(options)));
    });
}

void clarion_generator_release(clarion_generator* generator) { delete generator; }

clarion_status clarion_generator_vocabulary(const clarion_generator* generator, int64_t* count) {
    return give(count, [&] { return unwrap(generator).vocabulary(); });
}

clarion_status clarion_sequence_create(const clarion_generator* generator, clarion_sequence** sequence) {
    return give_handle(sequence, [&] { return Sequence(unwrap(generator)); });
}

void clarion_sequence_release(clarion_sequence* sequence) { delete sequence; }

clarion_status clarion_sequence_start(clarion_sequence* sequence, const int64_t* tokens, size_t count,
                                      const clarion_attribute* sampling, int64_t* read) {
    return give(read, [&] {
        return unwrap(sequence).start(tokens_of(tokens, count), read_fields<Sampling>(from_c(sampling)));
    });
}

clarion_status clarion_sequence_next(clarion_sequence* sequence, int64_t* token) {
    return give(token, [&] { return unwrap(sequence).next().value_or(-1); });
}

clarion_status clarion_sequence_cancel(clarion_sequence* sequence) {
    return guarded([&] { unwrap(sequence).cancel(); });
}

clarion_status clarion_sequence_logits(clarion_sequence* sequence, const int64_t* tokens, size_t count,
                                       float* logits) {
    return guarded([&] {
        float* const first = &present(logits, "logits");
        std::ranges::copy(unwrap(sequence).logits(tokens_of(tokens, count)), first);
    });
}
