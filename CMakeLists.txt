cmake_minimum_required(VERSION 3.22)
project(clarion VERSION 0.1.0 LANGUAGES C CXX)

option(CLARION_BUILD_TESTS "Build the tests, the examples and the benchmark runner" ${PROJECT_IS_TOP_LEVEL})
option(CLARION_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Clang links a sanitizer's runtime into programs only, so libraries must then leave its symbols open.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
    add_link_options(LINKER:--no-undefined)
endif()

include(cmake/parts.cmake)
add_subdirectory(thirdparty)

# In the order of the layers: each part may use only earlier ones.
foreach(part src/core src/formats src/onnx kernels kernel_selector src/compiler src/loader src/device src/measure
             src/runtime src/inspect src/bench src/api src/cli src/ort_plugin src/python)
    add_subdirectory(${part})
endforeach()

include(cmake/install.cmake)

if(CLARION_BUILD_TESTS)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
endif()
