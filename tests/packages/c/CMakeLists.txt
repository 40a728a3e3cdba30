cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

find_package(clarion 0.1 REQUIRED)
add_executable(user main.c)
target_link_libraries(user PRIVATE clarion::clarion)
