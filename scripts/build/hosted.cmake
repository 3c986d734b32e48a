# The worker that runs inside a Python interpreter: a zip application that the program carries, so
# that gb.python works wherever the program is copied. Making it needs no Python.
gbrun_add_shared(gbrun_hosted MODULE gb_hosted_*)
target_sources(gbrun_hosted PRIVATE bindings/lua/hosted/main.c)
target_link_libraries(gbrun_hosted PRIVATE gbrun_bindings)
set(staged ${PROJECT_BINARY_DIR}/hosted)
set(package ${PROJECT_SOURCE_DIR}/bindings/python/gbrun)
set_target_properties(gbrun_hosted PROPERTIES OUTPUT_NAME worker PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${staged})

file(GLOB worker_modules CONFIGURE_DEPENDS ${package}/_worker/*.py)
set(common_modules ${package}/_dlpack.py ${package}/_frameworks.py ${package}/_reach.py
  ${package}/_pointers.py)
file(CONFIGURE OUTPUT ${staged}/_gbrun/__init__.py CONTENT "")
set(archive ${PROJECT_BINARY_DIR}/embedded/hosted.zip)
add_custom_command(OUTPUT ${archive} WORKING_DIRECTORY ${staged} VERBATIM
  DEPENDS gbrun_hosted ${worker_modules} ${common_modules} bindings/lua/hosted/__main__.py
  COMMAND ${CMAKE_COMMAND} -E make_directory _gbrun/_worker
  COMMAND ${CMAKE_COMMAND} -E copy ${worker_modules} _gbrun/_worker
  COMMAND ${CMAKE_COMMAND} -E copy ${common_modules} _gbrun
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/bindings/lua/hosted/__main__.py .
  COMMAND ${CMAKE_COMMAND} -E tar cf ${archive} --format=zip --mtime=2020-01-01 __main__.py worker.so _gbrun)
set(GBRUN_EMBEDDED)
gbrun_embed(gb_python_worker ${archive})
add_library(gbrun_hosted_archive STATIC ${GBRUN_EMBEDDED})
add_dependencies(gbrun_hosted_archive gbrun_hosted)
