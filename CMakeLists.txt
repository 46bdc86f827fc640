# The first that knows C++20 for nvcc is 3.25.2. pip fetches a CMake if that of the system is older.
cmake_minimum_required(VERSION 3.26)
project(mstknn LANGUAGES CXX)

option(MSTKNN_WERROR "Treat compiler warnings as errors" OFF)
set(MSTKNN_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for where nvcc works")
set_property(CACHE MSTKNN_CUDA PROPERTY STRINGS AUTO ON OFF)

add_subdirectory(cpp)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core NO_EXTRAS cpp/bindings/module.cpp)
target_link_libraries(_core PRIVATE mstknn_core)
install(TARGETS _core DESTINATION mstknn)

# Each of these folders becomes a Python module of its own, with the bindings of the same name.
file(GLOB folders CONFIGURE_DEPENDS cpp/modules cpp/pairs cpp/analyses/*)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp cpp/bindings/${name}.cpp)
  pybind11_add_module(_${name} NO_EXTRAS ${sources})
  target_link_libraries(_${name} PRIVATE mstknn_core)
  set_property(SOURCE cpp/bindings/${name}.cpp PROPERTY COMPILE_OPTIONS -O1)  # Only glue.
  install(TARGETS _${name} DESTINATION mstknn)
endforeach()

string(TOUPPER "${MSTKNN_CUDA}" cuda_wanted)
if(cuda_wanted)
  include(cuda/compiler.cmake)
  find_cuda_compiler()
  if(NOT cuda_problem)
    enable_language(CUDA)
    add_subdirectory(cuda)
  elseif(cuda_wanted STREQUAL "AUTO")
    message(STATUS "Building without the CUDA back end: ${cuda_problem}")
  else()
    message(FATAL_ERROR "MSTKNN_CUDA is ${MSTKNN_CUDA}, but ${cuda_problem}")
  endif()
endif()
