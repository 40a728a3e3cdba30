set(CLARION_FUZZ_SECONDS 60 CACHE STRING "How long CTest runs each fuzzer")

# Every build compiles a target. Only one with libFuzzer, the preset "sanitize", links and runs it.
function(clarion_fuzzer name)
    set(target clarion_fuzz_${name})
    if(CMAKE_CXX_FLAGS_RELEASE MATCHES "fuzzer-no-link")
        add_executable(${target} ${name}.cpp)
        target_link_options(${target} PRIVATE -fsanitize=fuzzer)
        add_test(NAME fuzz_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
            COMMAND python3 -m tests.fuzz.run $<TARGET_FILE:${target}> ${CLARION_FUZZ_SECONDS})
        set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz)
    else()
        add_library(${target} OBJECT ${name}.cpp)
    endif()
    target_link_libraries(${target} PRIVATE ${ARGN})
    target_compile_options(${target} PRIVATE -O0)
endfunction()

clarion_fuzzer(batch_file clarion_bench)
clarion_fuzzer(custom_layers clarion_formats)
clarion_fuzzer(npy clarion_formats)
clarion_fuzzer(onnx clarion_api)
clarion_fuzzer(saved_program clarion_compiler clarion_formats)

add_executable(clarion_save_seeds save_seeds.cpp)
target_link_libraries(clarion_save_seeds PRIVATE clarion_api)
