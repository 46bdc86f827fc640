# The core, as a static library that knows nothing of Python.
find_package(Threads REQUIRED)

add_library(mstknn_core STATIC
  common/workers.cpp
  cut/cut.cpp
  features/encode.cpp
  features/vectoriser.cpp
  forest/boruvka.cpp
  screen/correlate.cpp
  screen/shuffles.cpp
  screen/statistic.cpp
  screen/sweep.cpp
  search/arrange.cpp
  search/candidates.cpp
  search/cells.cpp
  search/clumps.cpp
  search/excerpt.cpp
  search/gather.cpp
  search/kernel.cpp
  search/kernels/arm.cpp
  search/kernels/avx2.cpp
  search/kernels/avx512.cpp
  search/kernels/portable.cpp
  search/block_pair.cpp
  search/router.cpp
  search/rows/choice.cpp
  search/rows/factors.cpp
  search/rows/heads.cpp
  search/rows/index.cpp
  search/rows/queries.cpp
  search/rows/search.cpp
  search/duplicates.cpp
  search/split.cpp
  search/tighten.cpp
)
target_include_directories(mstknn_core PUBLIC .)
target_compile_features(mstknn_core PUBLIC cxx_std_20)
target_link_libraries(mstknn_core PUBLIC Threads::Threads)
set_target_properties(mstknn_core PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

# Exact results need IEEE arithmetic as written, whatever flags the environment brings. Nothing
# reads errno or floating-point traps, and saying so lets loops with sqrt and comparisons vectorise.
set(flags -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra)
if(MSTKNN_WERROR)
  list(APPEND flags -Werror)
endif()
target_compile_options(mstknn_core PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
