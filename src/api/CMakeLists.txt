clarion_part(api PUBLIC clarion_runtime clarion_onnx)
