# The include paths and warnings of all the project's own code.
add_library(clarion_settings INTERFACE)
target_include_directories(clarion_settings INTERFACE
    ${PROJECT_SOURCE_DIR}/api ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_compile_options(clarion_settings INTERFACE
    -Wall -Wextra -Wpedantic -Wshadow
    -Wno-missing-field-initializers  # Designated initializers leave fields at their defaults on purpose.
    -Wno-sign-compare                # Axes and counts are signed; containers' sizes are not.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>  # GCC 12 misreads string and variant.
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>  # Clang finds them inside libstdc++ 12.
    $<$<BOOL:${CLARION_WARNINGS_AS_ERRORS}>:-Werror>)

# Defines the static library clarion_<name> from the sources in the current folder and below.
function(clarion_part name)
    cmake_parse_arguments(PARSE_ARGV 1 part "" "" "PUBLIC;PRIVATE")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(clarion_${name} STATIC ${sources})
    target_link_libraries(clarion_${name} PUBLIC clarion_settings ${part_PUBLIC} PRIVATE ${part_PRIVATE})
endfunction()
