# Looks for an nvcc that can build the kernels. Sets cuda_problem if there is none, and otherwise
# CMAKE_CUDA_COMPILER and CMAKE_CUDA_ARCHITECTURES.

function(find_cuda_compiler)
  if(NOT CMAKE_CUDA_HOST_COMPILER AND "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(ENV{CUDAHOSTCXX} "${CMAKE_CXX_COMPILER}")  # One compiler for both halves of the module.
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

  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  if(NOT architectures)
    set(architectures $ENV{CUDAARCHS})
  endif()
  if(NOT architectures)
    # Machine code for sm_X0 runs on every sm_XY. The newest is also kept as PTX, for later cards.
    execute_process(COMMAND "${nvcc}" --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+" architectures "${known}")
    list(FILTER architectures INCLUDE REGEX "^(75|[89]0|[1-9][0-9]0)$")
    list(SORT architectures COMPARE NATURAL)
    list(POP_BACK architectures newest)
    list(TRANSFORM architectures APPEND -real)
    list(APPEND architectures ${newest})
  endif()

  # Any failure in configuring CUDA is fatal, so a tiny project does it first, in another process.
  set(trial "${CMAKE_BINARY_DIR}/cuda_trial")
  set(options "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_CUDA_COMPILER=${nvcc}")
  foreach(name CMAKE_CXX_COMPILER CMAKE_CUDA_HOST_COMPILER CMAKE_CUDA_FLAGS CUDAToolkit_ROOT)
    if(${name})
      list(APPEND options "-D${name}=${${name}}")
    endif()
  endforeach()
  if(NOT "${options};${architectures}" STREQUAL "${MSTKNN_CUDA_TRIED}")
    file(REMOVE_RECURSE "${trial}")
    execute_process(
      COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/trial" -B "${trial}"
              -G "${CMAKE_GENERATOR}" ${options} "-DCMAKE_CUDA_ARCHITECTURES=${architectures}"
      RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(NOT failed)
      execute_process(COMMAND "${CMAKE_COMMAND}" --build "${trial}"
                      RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
    endif()
    if(failed)
      set(cuda_problem "${nvcc} must be version 12 or later and accept the C++ compiler.\n${output}"
          PARENT_SCOPE)
      return()
    endif()
    set(MSTKNN_CUDA_TRIED "${options};${architectures}" CACHE INTERNAL "What the trial passed with")
  endif()
  set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "The CUDA compiler" FORCE)
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} PARENT_SCOPE)
endfunction()
