find_package(GTest REQUIRED)
find_program(OCLGRIND oclgrind)

# clarion_test(NAME [LIBRARIES target...] [SOURCES file...] [SHARDS count])
#
# Builds clarion_NAME_tests from the sources, by default every .cpp file in the current folder, and registers
# it with CTest. A test is a process, not a case, since each process pays for starting a driver.
function(clarion_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" SHARDS "LIBRARIES;SOURCES")
    if(NOT test_SOURCES)
        file(GLOB test_SOURCES CONFIGURE_DEPENDS *.cpp)
    endif()
    set(target clarion_${name}_tests)
    add_executable(${target} ${test_SOURCES})
    target_link_libraries(${target} PRIVATE clarion_settings ${test_LIBRARIES} GTest::gtest_main)
    # Tests spend their time in the library and the driver, and GoogleTest's macros are slow to optimise.
    target_compile_options(${target} PRIVATE -O0)
    if(NOT test_SHARDS)
        add_test(NAME ${name} COMMAND ${target})
        return()
    endif()
    foreach(shard RANGE 1 ${test_SHARDS})
        math(EXPR index "${shard} - 1")
        add_test(NAME ${name}_${shard} COMMAND ${target})
        set_tests_properties(${name}_${shard} PROPERTIES
            ENVIRONMENT "GTEST_TOTAL_SHARDS=${test_SHARDS};GTEST_SHARD_INDEX=${index}")
    endforeach()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS folders)
    cmake_path(GET list_file PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

add_subdirectory(${PROJECT_SOURCE_DIR}/benchmarks/runner ${PROJECT_BINARY_DIR}/benchmarks)
