"""Prints the tokens that ONNX Runtime GenAI generates on the provider alone, for a folder and a prompt."""

import sys

import onnxruntime_genai

import clarion.ort

onnxruntime_genai.register_execution_provider_library(clarion.ort.PROVIDER, clarion.ort.get_library_path())
config = onnxruntime_genai.Config(sys.argv[1])
config.clear_providers()
config.append_provider(clarion.ort.PROVIDER)
config.overlay('{"model": {"decoder": {"session_options": {"session.disable_cpu_ep_fallback": "1"}}}}')
model = onnxruntime_genai.Model(config)
parameters = onnxruntime_genai.GeneratorParams(model)
parameters.set_search_options(max_length=24)
generator = onnxruntime_genai.Generator(model, parameters)
generator.append_tokens([int(token) for token in sys.argv[2:]])
while not generator.is_done():
    generator.generate_next_token()
print(generator.get_sequence(0).tolist())
