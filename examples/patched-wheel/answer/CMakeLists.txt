cmake_minimum_required(VERSION 3.18)
project(answer C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(answer MODULE answer.c WITH_SOABI)
install(TARGETS answer DESTINATION .)
