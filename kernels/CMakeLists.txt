# Embeds each .cl file, unchanged, as a raw string.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cl)
list(TRANSFORM files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE paths)
add_custom_command(
    OUTPUT embedded.cpp
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    DEPENDS ${paths} ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
add_library(clarion_kernels STATIC ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_link_libraries(clarion_kernels PUBLIC clarion_settings)
