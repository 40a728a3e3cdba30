clarion_part(api PUBLIC clarion_runtime clarion_formats clarion_onnx PRIVATE clarion_inspect thirdparty_opencl)
set_source_files_properties(c/boundary.cpp PROPERTIES COMPILE_DEFINITIONS CLARION_VERSION="${PROJECT_VERSION}")

# libclarion: every part that defines some of the public API, and what those need.
set(defining_parts clarion_api clarion_core clarion_onnx clarion_inspect)
add_library(clarion SHARED)
foreach(part IN LISTS defining_parts)
    if(TARGET ${part})
        target_sources(clarion PRIVATE $<TARGET_OBJECTS:${part}>)
    endif()
endforeach()
target_link_libraries(clarion PRIVATE clarion_api)
target_include_directories(clarion INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api>)
target_link_options(clarion PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(clarion PROPERTIES
    LINKER_LANGUAGE CXX
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(clarion INTERFACE cxx_std_20)
add_library(clarion::clarion ALIAS clarion)
