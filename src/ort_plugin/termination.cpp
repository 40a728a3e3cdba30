#include "ort_plugin/termination.hpp"

namespace clarion::ort {
namespace {

thread_local const OrtRunOptions* run_options = nullptr;

/// No function reads the flag, but a session refuses to run while it is set. This one copies a number.
class Witness {
public:
    Witness() {
        const Ort::TensorTypeAndShapeInfo number(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {1});
        const Ort::TypeInfo type = Ort::TypeInfo::CreateTensorInfo(number.GetConst());
        std::vector<Ort::ValueInfo> inputs;
        std::vector<Ort::ValueInfo> outputs;
        inputs.emplace_back(input_name, type.GetConst());
        outputs.emplace_back(output_name, type.GetConst());
        Ort::Node copy("Identity", "", "copy", {input_name}, {output_name});
        Ort::Graph graph;
        graph.SetInputs(inputs);
        graph.SetOutputs(outputs);
        graph.AddNode(copy);
        Ort::Model model(std::vector<Ort::Model::DomainOpsetPair>{{"", 18}});
        model.AddGraph(graph);

        Ort::SessionOptions options;
        options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_DISABLE_ALL);
        options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
        session_ = Ort::Session(environment_, model, options);
    }

    bool sees_terminated(const OrtRunOptions* options) {
        constexpr std::int64_t size = 1;
        const auto input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), &size, 1);
        const OrtValue* const given = input;
        OrtValue* result = nullptr;
        const Ort::Status status(
            Ort::GetApi().Run(session_, options, &input_name, &given, 1, &output_name, 1, &result));
        const Ort::Value owner(result);
        return !status.IsOK() && status.GetErrorMessage().find("terminate") != std::string::npos;
    }

private:
    static constexpr const char* input_name = "x";
    static constexpr const char* output_name = "y";

    /// A further reference to the application's own.
    Ort::Env environment_;
    Ort::Session session_{nullptr};
};

}  // namespace

void set_run_options(const OrtRunOptions* options) { run_options = options; }

InterruptCheck termination_check() {
    if (run_options == nullptr) return {};
    // Most runs end before the first question.
    return [options = run_options, witness = std::shared_ptr<Witness>()]() mutable {
        if (!witness) witness = std::make_shared<Witness>();
        return witness->sees_terminated(options);
    };
}

}  // namespace clarion::ort
