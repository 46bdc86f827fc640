# mstknn._cuda. The CUDA runtime is linked statically, so the module loads where there is no driver.
find_package(CUDAToolkit REQUIRED)

pybind11_add_module(_cuda NO_EXTRAS backend.cpp device.cpp kernels.cu module.cpp screen.cpp)
target_include_directories(_cuda PRIVATE .)
target_link_libraries(_cuda PRIVATE mstknn_core CUDA::cudart_static)
target_compile_features(_cuda PRIVATE cuda_std_20)
set_target_properties(_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static)
set_property(SOURCE module.cpp PROPERTY COMPILE_OPTIONS -O1)  # Glue, and slow to optimise.

# The arithmetic shared with the CPU must round as it does there: no contraction, no shortcuts.
set(flags --fmad=false --ftz=false --prec-div=true --prec-sqrt=true -Xcompiler=-Wall,-Wextra)
if(MSTKNN_WERROR)
  list(APPEND flags --Werror=all-warnings -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
endif()
target_compile_options(_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")

install(TARGETS _cuda DESTINATION mstknn)
