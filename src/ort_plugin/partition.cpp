#include "ort_plugin/partition.hpp"

#include "core/utility.hpp"
#include "ort_plugin/graph.hpp"
#include "ort_plugin/termination.hpp"
#include "runtime/network.hpp"

namespace clarion::ort {
namespace {

std::span<const std::byte> bytes_of(Ort::ConstValue tensor) {
    return {static_cast<const std::byte*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

}  // namespace

Partition::Partition(Ort::ConstNode fused, std::unique_ptr<FittedVariants> variants, DeviceTensors* tensors)
    : OrtNodeComputeInfo{ORT_API_VERSION},
      inputs_(names_of(fused.GetInputs())),
      outputs_(names_of(fused.GetOutputs())),
      variants_(std::move(variants)),
      tensors_(tensors) {
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
        *state = nullptr;
        return nullptr;
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
        return guarded([&] { static_cast<Partition*>(self)->run(Ort::KernelContext(context)); });
    };
}

void Partition::run(Ort::KernelContext context) {
    const InterruptScope terminable(termination_check());
    std::map<std::string, Ort::ConstValue> given;
    Request request{.read = [&](const std::string& name) { return read(given.at(name)); }};
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        given.emplace(inputs_[index], context.GetInput(index));
        request.types.emplace(inputs_[index], type_of(context.GetInput(index)));
    }
    const std::shared_ptr<Variant> variant = variants_->find(request);
    Network network = variant->borrow();
    for (const Port& input : variant->program().inputs()) bind(input, given.at(input.name), network);
    const Event done = network.execute();

    // The host allocates the outputs while the device works.
    std::vector<Ort::UnownedValue> targets;
    for (const std::string& name : outputs_)
        targets.push_back(context.GetOutput(
            targets.size(), map(network.output(name).type().shape, std::mem_fn(&Dimension::value))));
    const Queue& queue = network.impl().queue();
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        const Memory result = network.output(outputs_[index]);
        const std::size_t bytes = targets[index].GetTensorSizeInBytes();
        require(bytes == memory_bytes(result.type()),
                "the output '{}' is {}, which the model does not expect", outputs_[index], result.type());
        if (const auto memory = device_memory(Ort::ConstValue(targets[index])))
            queue.copy(result.impl().buffer, memory->impl().buffer, bytes);
        else
            queue.read(result.impl().buffer, 0,
                       {static_cast<std::byte*>(targets[index].GetTensorMutableRawData()), bytes});
    }
    queue.finish();
    done.wait();
    variant->give_back(std::move(network));
}

std::optional<Memory> Partition::device_memory(Ort::ConstValue tensor) const {
    if (tensors_ == nullptr || !tensors_->holds(tensor)) return {};
    return tensors_->memory_at(tensor.GetTensorRawData(), type_of(tensor), variants_->engine());
}

Tensor Partition::read(Ort::ConstValue tensor) const {
    if (const auto memory = device_memory(tensor)) return memory->read();
    const std::span<const std::byte> bytes = bytes_of(tensor);
    return {type_of(tensor), std::vector(bytes.begin(), bytes.end())};
}

void Partition::bind(const Port& input, Ort::ConstValue tensor, Network& network) const {
    if (const auto memory = device_memory(tensor)) return network.set_input(input.name, *memory);
    network.write_input(input.name, type_of(tensor), bytes_of(tensor));
}

}  // namespace clarion::ort
