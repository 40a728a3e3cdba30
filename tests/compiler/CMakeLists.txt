clarion_test(compiler LIBRARIES clarion_compiler clarion_test_profiles
    SOURCES passes_test.cpp ptx_test.cpp ../graphs/graph.cpp)
