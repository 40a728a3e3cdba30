#include "api/generation/model.hpp"

#include "api/generation/windows.hpp"
#include "api/program.hpp"
#include "core/decoding.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "onnx/reader.hpp"

#include <bit>

namespace clarion {
namespace {

using onnx::PagedDecoder;

/// Positions are exact in f32 up to here.
constexpr std::int64_t longest_context = 1 << 24;

ElementType cache_element(const onnx::Decoder& decoder, Precision precision) {
    switch (precision) {
        case Precision::model:
            return decoder.topology.type_of(decoder.attentions.front().heads.back()).element;
        case Precision::f16: return ElementType::f16;
        case Precision::bf16: return ElementType::bf16;
        default: return ElementType::f32;
    }
}

PagedDecoder read_decoder(const Engine& engine, const std::filesystem::path& path, std::int64_t context,
                          const CompileOptions& options) {
    require(context >= 2 && context <= longest_context, "a context has 2 to {} tokens, not {}",
            longest_context, context);
    require(options.shapes.empty() && options.outputs.empty() && options.states.empty() &&
                !options.convert_ports,
            "a generator chooses its own shapes, outputs, states and types of ports");
    try {
        onnx::Decoder decoder(onnx::read_model(path));
        settle_windows(engine, decoder, context);
        return {decoder,
                {cache_element(decoder, options.precision), PagePool::page_size,
                 ceil_divide(context, PagePool::page_size)}};
    } catch (const Error& error) {
        const ErrorCode code =
            error.code() == ErrorCode::invalid_argument ? ErrorCode::invalid_file : error.code();
        throw Error(code, fmt::format("{}: {}", path.string(), error.what()), {}, error.log());
    }
}

}  // namespace

DecoderModel::DecoderModel(const Engine& engine, const std::filesystem::path& onnx_file, std::int64_t context,
                           CompileOptions options)
    : engine_(engine),
      options_(std::move(options)),
      decoder_(read_decoder(engine, onnx_file, context, options_)),
      context_(std::min(context, decoder_.context)),
      vocabulary_(decoder_.topology.outputs().front().type.shape[1].value()),
      pool_(engine, decoder_.caches) {
    // Only the number of pages is symbolic in a step, and a schedule for one value of that is of no use.
    options_.disabled_optimizations.insert("single_item");
    options_.pinned_shapes = 0;
    // The reader comes first, since its kernels are the more particular about the layouts of weights.
    for (const std::int64_t rows : {0, 1}) newest_ = &programs_.emplace(rows, compile(rows)).first->second;
}

std::size_t DecoderModel::most_rows() const { return decoder_.takes_batches ? most_matvec_rows : 1; }

Program DecoderModel::compile(std::int64_t rows) const {
    CompileOptions options = options_;
    if (rows > 0)
        options.shapes[PagedDecoder::tokens] = {rows, 1};
    else
        options.shapes[PagedDecoder::lengths] = {1};
    return newest_ ? compile_beside(*newest_, decoder_.topology, options)
                   : Program(engine_, decoder_.topology, options);
}

Stepper& DecoderModel::stepper(std::size_t rows) {
    // Rows that are skipped cost a GPU less than further builds would.
    const bool fills_up = rows > 1 && engine_.device().kind != DeviceKind::cpu;
    return stepper_of(static_cast<std::int64_t>(fills_up ? most_rows() : std::bit_ceil(rows)));
}

Stepper& DecoderModel::stepper_of(std::int64_t rows) {
    if (!programs_.contains(rows)) newest_ = &programs_.emplace(rows, compile(rows)).first->second;
    return steppers_.try_emplace(rows, engine_, programs_.at(rows), pool_).first->second;
}

void DecoderModel::make_room(std::int64_t pages) {
    steppers_.clear();
    pool_.make_room(pages);
}

}  // namespace clarion
