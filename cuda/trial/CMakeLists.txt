# Asks of CMake and the toolkit all that the CUDA back end does. See ../compiler.cmake.
cmake_minimum_required(VERSION 3.26)
project(trial LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

file(WRITE ${PROJECT_BINARY_DIR}/trial.cu
     "#include <cmath>\n#include <stdexcept>\n__global__ void trial() {}\n")
add_library(trial MODULE ${PROJECT_BINARY_DIR}/trial.cu)
target_compile_features(trial PRIVATE cuda_std_20)
target_link_libraries(trial PRIVATE CUDA::cudart_static)
