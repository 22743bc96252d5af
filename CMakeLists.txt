cmake_minimum_required(VERSION 3.24)
project(opwright LANGUAGES C CXX)

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)
  # `opwright build` compiles these again, with a user's own specs.
  install(FILES CMakeLists.txt DESTINATION source)
  install(DIRECTORY runtime/ane runtime/cubutterfly runtime/cubutterfly_host
    DESTINATION source/runtime)
endif()
include(GNUInstallDirs)

option(OPWRIGHT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(OPWRIGHT_GENERATED "${PROJECT_SOURCE_DIR}/generated" CACHE PATH "The output of `opwright gen`")
set(OPWRIGHT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(known_libraries ane cubutterfly)
set(OPWRIGHT_LIBRARIES "${known_libraries}" CACHE STRING "The libraries to build")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${OPWRIGHT_WARNINGS_AS_ERRORS})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_compile_options(-Wall -Wextra)
# GCC would spend a tenth of a long compile on collecting its own garbage.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
if(OPWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=${OPWRIGHT_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${OPWRIGHT_SANITIZE})
endif()

find_package(Threads REQUIRED)

# Standard headers and their templates are most of the work, so the files that match the patterns
# are one translation unit. What the ops' specs feed stays apart, and rebuilds alone.
function(compile_together target name)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  file(GLOB group ${ARGN})
  set_source_files_properties(${group} PROPERTIES UNITY_GROUP ${name})
endfunction()

# First, or its one long compile would end the build with the other cores idle.
if(cubutterfly IN_LIST OPWRIGHT_LIBRARIES)
  add_subdirectory(runtime/cubutterfly_host)
endif()
foreach(library IN LISTS OPWRIGHT_LIBRARIES)
  if(NOT library IN_LIST known_libraries)
    list(JOIN known_libraries ", " known)
    message(FATAL_ERROR "no library `${library}` can be built; use one of: ${known}")
  endif()
  add_subdirectory(runtime/${library})
endforeach()
