cmake_minimum_required(VERSION 3.24)
project(saxpy VERSION 1.0 LANGUAGES CXX CUDA)

add_executable(saxpy saxpy.cu)
install(TARGETS saxpy)

enable_testing()
add_test(NAME saxpy COMMAND saxpy)
