cmake_minimum_required(VERSION 3.24)
project(mstknn LANGUAGES CXX)

option(MSTKNN_WERROR "Treat compiler warnings as errors" OFF)

add_subdirectory(cpp)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core NO_EXTRAS cpp/bindings/module.cpp)
target_link_libraries(_core PRIVATE mstknn_core)
install(TARGETS _core DESTINATION mstknn)
