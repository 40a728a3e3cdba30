clarion_test(embedding LIBRARIES clarion_api thirdparty_opencl ${CMAKE_DL_LIBS})
set_source_files_properties(stored_names_test.cpp PROPERTIES
    COMPILE_DEFINITIONS STORED_NAMES="${CMAKE_CURRENT_SOURCE_DIR}/stored_names.txt")

# Runs the graph tests again in another kind of memory and on other queues.
function(rerun_graph_tests name memory queue)
    cmake_parse_arguments(PARSE_ARGV 3 test "" LABEL ENVIRONMENT)
    add_test(NAME ${name} COMMAND clarion_graph_tests --gtest_filter=-Large.*)
    set_tests_properties(${name} PROPERTIES LABELS "${test_LABEL}" ENVIRONMENT
        "CLARION_TEST_SWEEP=quick;CLARION_TEST_MEMORY=${memory};CLARION_TEST_QUEUE=${queue};${test_ENVIRONMENT}")
endfunction()

rerun_graph_tests(graph_svm svm out_of_order)
rerun_graph_tests(graph_multi buffer multi LABEL slow)
# The driver then has their kernels in its cache.
set_tests_properties(graph_svm graph_multi PROPERTIES DEPENDS "graph_1;graph_2")

# scripts/setup installs Intel's runtime, which has USM and NV12 planes.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set(intel OCL_ICD_VENDORS=${PROJECT_SOURCE_DIR}/build/intel/lib/libintelocl.so CLARION_DEVICE=Intel)
    add_test(NAME embedding_intel COMMAND clarion_embedding_tests --gtest_filter=-Schedules.*)
    set_tests_properties(embedding_intel PROPERTIES ENVIRONMENT "${intel}" FAIL_REGULAR_EXPRESSION SKIPPED)
    # It also has sub-groups and f16.
    add_test(NAME graph_intel_tiers COMMAND clarion_graph_tests --gtest_filter=Offers.*Lanes*:Probes.FindSubGroups*)
    set_tests_properties(graph_intel_tiers PROPERTIES ENVIRONMENT "${intel}" FAIL_REGULAR_EXPRESSION SKIPPED)
    add_test(NAME graph_intel COMMAND clarion_graph_tests --gtest_filter=-Large.*)
    set_tests_properties(graph_intel PROPERTIES ENVIRONMENT "${intel}" LABELS slow TIMEOUT 3600)
    rerun_graph_tests(graph_device_usm device_usm multi ENVIRONMENT ${intel})
    rerun_graph_tests(graph_shared_usm shared_usm out_of_order ENVIRONMENT ${intel} LABEL slow)
    rerun_graph_tests(graph_host_usm host_usm in_order ENVIRONMENT ${intel} LABEL slow)
endif()
