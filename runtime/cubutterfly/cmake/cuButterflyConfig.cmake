include("${CMAKE_CURRENT_LIST_DIR}/cuButterflyTargets.cmake")

# The library links no CUDA itself. Programs written for cuButterfly expect its target to bring the
# runtime and cuFFT along, so it does where a toolkit has them.
find_package(CUDAToolkit QUIET)
foreach(_cubutterfly_library IN ITEMS CUDA::cudart CUDA::cufft)
  if(TARGET ${_cubutterfly_library})
    target_link_libraries(cuButterfly::cuButterfly INTERFACE ${_cubutterfly_library})
  endif()
endforeach()
unset(_cubutterfly_library)
