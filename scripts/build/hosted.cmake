# The worker that runs inside a Python interpreter: a zip application that the program carries, so
# that gb.python works wherever the program is copied. Making it needs no Python. Where there are
# Python's headers it also has the package's extension, and scripts can then import gbrun.
gbrun_add_shared(gbrun_hosted MODULE "gb_hosted_*; PyInit__engine*")
file(GLOB exports CONFIGURE_DEPENDS bindings/lua/hosted/*.c)
target_sources(gbrun_hosted PRIVATE ${exports})
target_link_libraries(gbrun_hosted PRIVATE gbrun_bindings)
set(staged ${PROJECT_BINARY_DIR}/hosted)
set(package ${PROJECT_SOURCE_DIR}/bindings/python/gbrun)
set_target_properties(gbrun_hosted PROPERTIES OUTPUT_NAME worker PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${staged})

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
# The stable ABI does not cover free-threaded CPython.
if(Python_FOUND AND NOT Python_SOABI MATCHES "^cpython-[0-9]+t")
  file(GLOB extension CONFIGURE_DEPENDS bindings/python/*.c)
  add_library(gbrun_extension OBJECT ${extension})
  target_include_directories(gbrun_extension SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
  target_include_directories(gbrun_extension PRIVATE ${PROJECT_SOURCE_DIR} runtime/library)
  target_compile_definitions(gbrun_extension PRIVATE Py_LIMITED_API=0x030A0000)
  target_compile_options(gbrun_extension PRIVATE $<TARGET_PROPERTY:gbrun_settings,INTERFACE_COMPILE_OPTIONS>)
  target_link_libraries(gbrun_hosted PRIVATE gbrun_extension)
endif()

file(GLOB modules CONFIGURE_DEPENDS ${package}/*.py)
file(GLOB worker_modules CONFIGURE_DEPENDS ${package}/_worker/*.py)
set(archive ${PROJECT_BINARY_DIR}/embedded/hosted.zip)
add_custom_command(OUTPUT ${archive} WORKING_DIRECTORY ${staged} VERBATIM
  DEPENDS gbrun_hosted ${modules} ${worker_modules} bindings/lua/hosted/__main__.py
  COMMAND ${CMAKE_COMMAND} -E rm -rf gbrun
  COMMAND ${CMAKE_COMMAND} -E make_directory gbrun/_worker
  COMMAND ${CMAKE_COMMAND} -E copy ${modules} gbrun
  COMMAND ${CMAKE_COMMAND} -E copy ${worker_modules} gbrun/_worker
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/bindings/lua/hosted/__main__.py .
  COMMAND ${CMAKE_COMMAND} -E tar cf ${archive} --format=zip --mtime=2020-01-01 __main__.py worker.so gbrun)
set(GBRUN_EMBEDDED)
gbrun_embed(gb_python_worker ${archive})
add_library(gbrun_hosted_archive STATIC ${GBRUN_EMBEDDED})
add_dependencies(gbrun_hosted_archive gbrun_hosted)
