clarion_part(onnx PUBLIC clarion_core PRIVATE thirdparty_onnx)
