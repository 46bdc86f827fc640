# mstknn._cuda from the sources in cuda/, with the emulator in place of CUDA.
cmake_minimum_required(VERSION 3.24)
project(emulator LANGUAGES CXX)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(checked ${root}/cuda/backend.cpp ${root}/cuda/device.cpp ${root}/cuda/kernels.cu
  ${root}/cuda/screen.cpp runtime.cpp)
set(core common/workers.cpp features/encode.cpp features/vectoriser.cpp screen/shuffles.cpp
  screen/statistic.cpp)
list(TRANSFORM core PREPEND ${root}/cpp/)
pybind11_add_module(_cuda NO_EXTRAS
  ${checked} ${root}/cuda/module.cpp ${core} mma.cpp shared.cpp threads.cpp)
target_include_directories(_cuda PRIVATE . ${root}/cuda ${root}/cpp)
target_compile_features(_cuda PRIVATE cxx_std_20)
target_compile_options(_cuda PRIVATE
  -ffp-contract=off -fno-strict-aliasing -Wall -Wextra -Werror -Wno-unknown-pragmas)

# Misaligned loads are fatal on a GPU, and overflow would break the filter's bound. Only the
# kernels and the emulator's inner loops repay the time that it takes to optimise them.
set(sanitizers -fsanitize=address,alignment,bounds,signed-integer-overflow,float-cast-overflow)
set_property(SOURCE ${checked} PROPERTY COMPILE_OPTIONS ${sanitizers} -fno-sanitize-recover=all -g1)
set_property(SOURCE ${root}/cuda/kernels.cu PROPERTY LANGUAGE CXX)
set_property(SOURCE ${root}/cuda/kernels.cu APPEND PROPERTY COMPILE_OPTIONS -O1
  --param=asan-instrumentation-with-call-threshold=0)
set_property(SOURCE mma.cpp shared.cpp threads.cpp PROPERTY COMPILE_OPTIONS -O3)
target_link_options(_cuda PRIVATE ${sanitizers})
foreach(bytes 1 2 4 8 16 N)  # For shared.cpp.
  target_link_options(_cuda PRIVATE LINKER:--wrap=__asan_load${bytes},--wrap=__asan_store${bytes})
endforeach()
