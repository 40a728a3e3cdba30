# The provider needs only ONNX Runtime's headers, of 1.24 or later. It links nothing of it.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
    HINTS ${PROJECT_SOURCE_DIR}/build/onnxruntime/include
    PATH_SUFFIXES onnxruntime onnxruntime/core/session
    DOC "The folder of ONNX Runtime's headers")
if(NOT ONNXRUNTIME_INCLUDE_DIR)
    message(NOTICE "The provider for ONNX Runtime is left out: set ONNXRUNTIME_INCLUDE_DIR to build it")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(clarion_ort MODULE ${sources})
target_include_directories(clarion_ort SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(clarion_ort PRIVATE ORT_API_MANUAL_INIT CLARION_VERSION="${PROJECT_VERSION}")
target_link_libraries(clarion_ort PRIVATE clarion_api)
target_link_options(clarion_ort PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(clarion_ort PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
