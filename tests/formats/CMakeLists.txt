clarion_test(formats LIBRARIES clarion_formats GTest::gmock)
