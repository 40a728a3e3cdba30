clarion_test(bench LIBRARIES clarion_bench GTest::gmock)
