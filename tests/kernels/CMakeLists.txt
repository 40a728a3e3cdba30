add_library(clarion_test_profiles OBJECT profiles.cpp)
target_link_libraries(clarion_test_profiles PUBLIC clarion_device)
add_library(clarion_test_survey OBJECT survey.cpp)
target_link_libraries(clarion_test_survey PUBLIC clarion_compiler)
set(survey clarion_test_profiles clarion_test_survey clarion_test_graphs)

clarion_test(selector LIBRARIES ${survey} SOURCES selector_test.cpp)

add_executable(clarion_write_sources write_sources.cpp)
target_link_libraries(clarion_write_sources PRIVATE ${survey} clarion_cli_common thirdparty_cli11)
target_compile_options(clarion_write_sources PRIVATE -O0)
