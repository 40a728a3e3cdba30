clarion_test(bench LIBRARIES clarion_measure)
