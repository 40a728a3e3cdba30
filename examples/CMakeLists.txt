foreach(name classify topology)
    add_executable(example_${name} ${name}.c)
    set_target_properties(example_${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
    target_link_libraries(example_${name} PRIVATE clarion::clarion clarion_settings)
endforeach()

add_executable(example_nv12_queue nv12_queue.cpp)
target_link_libraries(example_nv12_queue PRIVATE clarion::clarion clarion_settings thirdparty_opencl)
