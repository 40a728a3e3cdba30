clarion_test(compiler LIBRARIES clarion_compiler clarion_test_profiles
    SOURCES corners_test.cpp joining_test.cpp passes_test.cpp ptx_test.cpp ../graphs/graph.cpp)
