cmake_minimum_required(VERSION 3.24)
project(mstknn_tests LANGUAGES CXX)

set(MSTKNN_WERROR ON)
set(core ${CMAKE_CURRENT_SOURCE_DIR}/../../cpp)
add_subdirectory(${core} core)

# Compiles the AVX-512 kernel's own source against SIMDe's software intrinsics.
if(EMULATE_AVX512)
  set_source_files_properties(${core}/search/kernels/avx512.cpp ${core}/screen/sweep.cpp
    DIRECTORY ${core} PROPERTIES
    COMPILE_DEFINITIONS "MSTKNN_EMULATED_TARGET;SIMDE_ENABLE_NATIVE_ALIASES"
    COMPILE_OPTIONS "-Wno-psabi;-include;${CMAKE_CURRENT_SOURCE_DIR}/emulated_avx512.h")
endif()

foreach(name search screen)
  add_executable(${name}_test ${name}_test.cpp)
  target_link_libraries(${name}_test PRIVATE mstknn_core)
endforeach()
