file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp "${OPWRIGHT_GENERATED}/ane/*.cpp")
add_library(ane SHARED ${sources})
target_include_directories(ane
  INTERFACE "${OPWRIGHT_GENERATED}/include"
  PRIVATE . "${OPWRIGHT_GENERATED}/internal" "${OPWRIGHT_GENERATED}")
target_compile_definitions(ane PRIVATE LIBANE_BUILDING)
target_link_libraries(ane PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
compile_together(ane runtime *.cpp api/*.cpp bridge/*.cpp cpu/*.cpp execution/*.cpp)
compile_together(ane compiler graph/*.cpp mil/*.cpp program/*.cpp)
# The table only strings calls together, and optimising it further doubles its time to compile.
set_property(SOURCE "${OPWRIGHT_GENERATED}/ane/op_table.cpp"
  PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

# A build from a checkout remembers where its Python keeps OpenBLAS, so that C programs find it too.
set_property(SOURCE cpu/blas.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
find_program(LIBANE_PYTHON python3)
if(LIBANE_PYTHON AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  execute_process(
    COMMAND "${LIBANE_PYTHON}" -c "import scipy_openblas32 as wheel; print(wheel.get_lib_dir())"
    OUTPUT_VARIABLE blas_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(blas_dir)
    set_property(SOURCE cpu/blas.cpp
      PROPERTY COMPILE_DEFINITIONS "LIBANE_BUILD_BLAS=\"${blas_dir}/libscipy_openblas.so\"")
  endif()
endif()

if(APPLE)
  target_link_options(ane PRIVATE
    "LINKER:-exported_symbols_list,${CMAKE_CURRENT_SOURCE_DIR}/exports.list")
else()
  # Worker threads outlive a dlclose, so the code stays mapped.
  target_link_options(ane PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
endif()

file(RELATIVE_PATH pc_to_prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
file(STRINGS "${OPWRIGHT_GENERATED}/include/libane.h" api_version REGEX "^#define LIBANE_VERSION ")
string(REGEX MATCH "[0-9.]+" api_version "${api_version}")
configure_file(libane.pc.in libane.pc @ONLY)
install(TARGETS ane LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(FILES "${OPWRIGHT_GENERATED}/include/libane.h" TYPE INCLUDE)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/libane.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
