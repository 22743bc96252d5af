if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "libcubutterfly is skipped: it needs Linux")
  return()
endif()

# A checkout's library looks for NVIDIA's wheels in the Python environment that built it.
if(NOT SKBUILD)
  find_package(Python COMPONENTS Interpreter QUIET)
endif()

# The driver and the table of ops, which the plan benchmark uses too.
add_library(cubutterfly_driver OBJECT cuda/driver.cpp cuda/resources.cpp cuda/shared_library.cpp
  "${OPWRIGHT_GENERATED}/cubutterfly/operator_table.cpp")
compile_together(cubutterfly_driver driver cuda/driver.cpp cuda/resources.cpp cuda/shared_library.cpp)
target_include_directories(cubutterfly_driver
  PUBLIC . "${OPWRIGHT_GENERATED}/internal" "${OPWRIGHT_GENERATED}/cubutterfly")
target_compile_definitions(cubutterfly_driver
  PUBLIC CUBUTTERFLY_NO_CUDA_HEADERS "CUBUTTERFLYAPI=__attribute__((visibility(\"default\")))"
  PRIVATE "CUBUTTERFLY_SITE_PACKAGES=\"${Python_SITEARCH}\"")
target_link_libraries(cubutterfly_driver PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)

file(GLOB kernel_headers CONFIGURE_DEPENDS
  kernels/*.cuh execution/*.cuh planner/*.cuh "${OPWRIGHT_GENERATED}/cuda/*.cuh")
add_custom_command(
  OUTPUT embedded_headers.cpp
  COMMAND "${CMAKE_COMMAND}" "-DHEADERS=${kernel_headers}" -DOUTPUT=embedded_headers.cpp
          -P "${CMAKE_CURRENT_SOURCE_DIR}/cmake/embed_headers.cmake"
  DEPENDS ${kernel_headers} cmake/embed_headers.cmake
  VERBATIM)

# The longest compile. As a target of its own it does not wait for the embedded headers, and -O3
# would lengthen it by a third and save a plan about 0.1 ms.
file(GLOB planner_sources CONFIGURE_DEPENDS planner/*.cpp)
add_library(cubutterfly_planner OBJECT ${planner_sources}
  "${OPWRIGHT_GENERATED}/cubutterfly/model_weights.cpp")
compile_together(cubutterfly_planner planner ${planner_sources})
target_compile_options(cubutterfly_planner PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(cubutterfly_planner PRIVATE cubutterfly_driver)

# These layers have no hot loops, and optimising them further doubles their time to compile.
file(GLOB outer_sources CONFIGURE_DEPENDS
  plan.cpp api/*.cpp checking/*.cpp execution/*.cpp pipelines/*.cpp selection/*.cpp
  cuda/compiler.cpp cuda/cufft.cpp cuda/kernel_cache.cpp cuda/loaded_kernel.cpp)
add_library(cubutterfly_outer OBJECT ${outer_sources})
compile_together(cubutterfly_outer outer ${outer_sources})
target_compile_options(cubutterfly_outer PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(cubutterfly_outer PRIVATE cubutterfly_driver)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${outer_sources})
add_library(cubutterfly SHARED ${sources} embedded_headers.cpp
  "${OPWRIGHT_GENERATED}/cubutterfly/matrix_table.cpp")
target_link_libraries(cubutterfly
  PRIVATE cubutterfly_planner cubutterfly_outer cubutterfly_driver)
target_link_options(cubutterfly
  PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")
target_include_directories(cubutterfly INTERFACE "$<BUILD_INTERFACE:${OPWRIGHT_GENERATED}/include>")

add_executable(cubutterfly_plan_bench bench/main.cpp bench/options.cpp)
compile_together(cubutterfly_plan_bench bench bench/*.cpp)
target_compile_options(cubutterfly_plan_bench PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(cubutterfly_plan_bench PRIVATE cubutterfly_driver cubutterfly)

include(cmake/install.cmake)
