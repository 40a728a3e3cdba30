add_subdirectory(common)

add_executable(clarion_cli bench.cpp compile.cpp devices.cpp inspect.cpp main.cpp run.cpp tune.cpp)
target_link_libraries(clarion_cli PRIVATE clarion_bench clarion_cli_common thirdparty_cli11 thirdparty_json)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS CLARION_VERSION="${PROJECT_VERSION}")
set_target_properties(clarion_cli PROPERTIES OUTPUT_NAME clarion)
