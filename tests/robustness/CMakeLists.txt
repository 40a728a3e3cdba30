add_library(clarion_test_driver SHARED driver.cpp)
target_link_libraries(clarion_test_driver PRIVATE clarion_settings thirdparty_opencl ${CMAKE_DL_LIBS})
set_target_properties(clarion_test_driver PROPERTIES CXX_VISIBILITY_PRESET default)

# The driver comes first, so that its functions hide the loader's.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
clarion_test(robustness SOURCES ${sources} LIBRARIES clarion_test_driver clarion_inspect GTest::gmock)
set_tests_properties(robustness PROPERTIES ENVIRONMENT GTEST_FILTER=-Long.*:Threads.*:ClaimedUnit.*)

add_test(NAME robustness_threads COMMAND clarion_robustness_tests --gtest_filter=Threads.*)
add_test(NAME robustness_long COMMAND clarion_robustness_tests --gtest_filter=Long.*)
add_test(NAME robustness_units COMMAND clarion_robustness_tests --gtest_filter=ClaimedUnit.*)
set_tests_properties(robustness_long robustness_units PROPERTIES LABELS slow)

foreach(items 64 256)
    add_test(NAME graph_on_${items}_items COMMAND clarion_graph_tests --gtest_filter=-Large.*)
    set_tests_properties(graph_on_${items}_items PROPERTIES LABELS slow TIMEOUT 3600 ENVIRONMENT
        "LD_PRELOAD=$<TARGET_FILE:clarion_test_driver>;CLARION_TEST_ITEMS=${items};CLARION_TEST_SWEEP=quick")
endforeach()
