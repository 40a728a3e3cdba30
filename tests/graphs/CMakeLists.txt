# These files hold only graphs, which tests/kernels also compiles for devices that are not here.
file(GLOB graphs CONFIGURE_DEPENDS *.cpp)
file(GLOB needing_a_device CONFIGURE_DEPENDS
    runner.cpp control_test.cpp network_test.cpp probe_test.cpp range_test.cpp schedule_test.cpp
    tuning_test.cpp)
list(REMOVE_ITEM graphs ${needing_a_device})
add_library(clarion_test_graphs OBJECT ${graphs})
target_link_libraries(clarion_test_graphs PUBLIC clarion_core)
target_compile_options(clarion_test_graphs PRIVATE -O0)

clarion_test(graph LIBRARIES clarion_api clarion_test_graphs SOURCES ${needing_a_device} SHARDS 2)
set_property(TEST graph_1 graph_2 APPEND PROPERTY ENVIRONMENT CLARION_TEST_SWEEP=quick GTEST_FILTER=-Large.*)

add_test(NAME graph_wide COMMAND clarion_graph_tests)
set_tests_properties(graph_wide PROPERTIES ENVIRONMENT CLARION_TEST_SWEEP=wide LABELS slow TIMEOUT 3600)

# Oclgrind reports a stray access or a race without failing, so its words are what fails the test.
if(OCLGRIND)
    set(checked --data-races $<TARGET_FILE:clarion_graph_tests>)
    # These pass many barriers, which would take minutes in whole groups.
    set(many_barriers Tiles.Sample:Tiles.LinesThatAGroupShares)
    add_test(NAME graph_oclgrind COMMAND ${OCLGRIND} ${checked} --gtest_filter=Tiles.*-${many_barriers})
    add_test(NAME graph_oclgrind_32_items
        COMMAND ${OCLGRIND} --max-wgsize 32 ${checked} --gtest_filter=${many_barriers})
    set_tests_properties(graph_oclgrind graph_oclgrind_32_items PROPERTIES
        ENVIRONMENT "CLARION_TEST_SWEEP=quick;CLARION_DEVICE=Oclgrind"
        FAIL_REGULAR_EXPRESSION "Invalid (read|write)|data race|divergence|OCLGRIND FATAL"
        LABELS oclgrind)
endif()
