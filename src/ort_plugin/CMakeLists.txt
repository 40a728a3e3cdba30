# The provider needs only ONNX Runtime's headers, of 1.24 or later. It links nothing of it.
option(CLARION_BUILD_PROVIDER "Build the provider for ONNX Runtime" ON)
if(NOT CLARION_BUILD_PROVIDER)
    return()
endif()

macro(find_headers)
    find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
        HINTS ${PROJECT_SOURCE_DIR}/build/onnxruntime/include $ENV{CONDA_PREFIX}/include
        PATH_SUFFIXES onnxruntime onnxruntime/core/session
        DOC "The folder of ONNX Runtime's headers")
endmacro()

find_headers()
# pip runs no scripts/setup, and shows no notices.
if(SKBUILD AND NOT ONNXRUNTIME_INCLUDE_DIR)
    execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/onnxruntime_headers)
    find_headers()
    if(NOT ONNXRUNTIME_INCLUDE_DIR)
        message(FATAL_ERROR "The provider needs the headers of ONNX Runtime 1.24 or later. Do one of these:\n"
            "  Install micromamba, with which the build gets them from conda-forge's onnxruntime-cpp.\n"
            "  Name their folder: pip install -C cmake.define.ONNXRUNTIME_INCLUDE_DIR=FOLDER\n"
            "  Do without the provider: pip install -C cmake.define.CLARION_BUILD_PROVIDER=OFF")
    endif()
elseif(NOT ONNXRUNTIME_INCLUDE_DIR)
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
