clarion_test(graph LIBRARIES clarion_api SHARDS 2)
set_property(TEST graph_1 graph_2 APPEND PROPERTY ENVIRONMENT CLARION_TEST_SWEEP=quick GTEST_FILTER=-Large.*)

add_test(NAME graph_wide COMMAND clarion_graph_tests)
set_tests_properties(graph_wide PROPERTIES ENVIRONMENT CLARION_TEST_SWEEP=wide LABELS slow TIMEOUT 3600)

# Oclgrind reports a stray access or a race without failing, so its words are what fails the test.
if(OCLGRIND)
    add_test(NAME graph_oclgrind
        COMMAND ${OCLGRIND} --data-races $<TARGET_FILE:clarion_graph_tests> --gtest_filter=Tiles.*)
    set_tests_properties(graph_oclgrind PROPERTIES
        ENVIRONMENT "CLARION_TEST_SWEEP=quick;CLARION_DEVICE=Oclgrind"
        FAIL_REGULAR_EXPRESSION "Invalid (read|write)|data race|divergence|OCLGRIND FATAL"
        LABELS oclgrind)
endif()
