clarion_test(core LIBRARIES clarion_core)
