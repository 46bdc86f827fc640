# Looks for an nvcc that can build the kernels. Sets cuda_problem if there is none, and otherwise
# CMAKE_CUDA_COMPILER and CMAKE_CUDA_ARCHITECTURES.

function(find_cuda_compiler)
  if(NOT CMAKE_CUDA_HOST_COMPILER AND "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(ENV{CUDAHOSTCXX} "${CMAKE_CXX_COMPILER}")  # One compiler for both halves of the module.
  endif()
  set(host "${CMAKE_CUDA_HOST_COMPILER}")
  if(NOT host)
    set(host "$ENV{CUDAHOSTCXX}")
  endif()

  if(CMAKE_CUDA_COMPILER)
    set(wanted "${CMAKE_CUDA_COMPILER}")
  elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
    set(wanted "$ENV{CUDACXX}")
  else()
    set(wanted nvcc)
  endif()
  find_program(nvcc "${wanted}" NO_CACHE
               PATHS ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT nvcc)
    set(cuda_problem "${wanted} was not found" PARENT_SCOPE)
    return()
  endif()

  # Enabling a language that does not work is fatal, so a trial comes first. It fails for an nvcc
  # before version 12, which lacks C++20, and for one that rejects the host compiler.
  set(trial "${CMAKE_BINARY_DIR}/cuda_trial")
  file(WRITE "${trial}.cu" "#include <cmath>\n#include <stdexcept>\n__global__ void trial() {}\n")
  execute_process(
    COMMAND "${nvcc}" -ccbin "${host}" -std=c++20 -arch=sm_75 -c "${trial}.cu" -o "${trial}.o"
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failed)
    set(cuda_problem "${nvcc} must be version 12 or later and accept ${host}. It said: ${output}"
        PARENT_SCOPE)
    return()
  endif()
  set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "The CUDA compiler" FORCE)

  if(CMAKE_CUDA_ARCHITECTURES OR NOT "$ENV{CUDAARCHS}" STREQUAL "")
    return()
  endif()
  # Machine code for sm_X0 runs on every sm_XY. The newest is also kept as PTX, for later cards.
  execute_process(COMMAND "${nvcc}" --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" architectures "${known}")
  list(FILTER architectures INCLUDE REGEX "^(75|[89]0|[1-9][0-9]0)$")
  list(SORT architectures COMPARE NATURAL)
  list(POP_BACK architectures newest)
  list(TRANSFORM architectures APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} ${newest} PARENT_SCOPE)
endfunction()
