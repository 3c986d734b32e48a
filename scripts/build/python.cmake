# The Python package: in a wheel with the program and its scripts, or in build/python for the tests.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT TARGET gbrun_extension)
  message(FATAL_ERROR "gbrun does not work with free-threaded Python; use a Python that has the GIL")
endif()
add_library(gbrun_python MODULE)
target_link_libraries(gbrun_python PRIVATE gbrun_extension libgbrun)
set(package ${PROJECT_BINARY_DIR}/python/gbrun)
set_target_properties(gbrun_python PROPERTIES OUTPUT_NAME _engine PREFIX "" SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS gbrun_python DESTINATION .)
  install(TARGETS gbrun libgbrun)
  install(DIRECTORY scripts bindings/lua/types DESTINATION ${CMAKE_INSTALL_DATADIR}/gbrun
    PATTERN run EXCLUDE PATTERN build EXCLUDE)
else()
  file(GLOB modules CONFIGURE_DEPENDS bindings/python/gbrun/*.py)
  add_custom_target(gbrun_python_modules ALL VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} ${package})
endif()
