# find_package(gbrun) gives the program as gbrun::gbrun, the library as gbrun::libgbrun, and this:
#
#   gbrun_add_tests(DIR [CHECK] [ARGS option...])
#
# It registers each script that `gbrun DIR` would run as the CTest test gbrun.NAME. With CHECK the
# test is `gbrun check`, which needs no GPU. A script whose cases all skip counts as skipped.
include(${CMAKE_CURRENT_LIST_DIR}/gbrun-targets.cmake)

function(gbrun_add_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg CHECK "" ARGS)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "gbrun_add_tests: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(folder "${folder}" ABSOLUTE)
  file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*.lua")
  list(FILTER scripts EXCLUDE REGEX "(^|/)(lib/|_|\\.)")
  if(NOT scripts)
    message(FATAL_ERROR "gbrun_add_tests: there is no *.lua script in ${folder}")
  endif()
  set(verb run)
  if(arg_CHECK)
    set(verb check)
  endif()
  foreach(script IN LISTS scripts)
    string(REGEX REPLACE "\\.lua$" "" name "gbrun.${script}")
    if(arg_CHECK)
      string(APPEND name .check)
    endif()
    add_test(NAME "${name}" COMMAND gbrun::gbrun ${verb} "${folder}/${script}" ${arg_ARGS})
    # Two scripts at once would spoil each other's times.
    set_tests_properties("${name}" PROPERTIES SKIP_RETURN_CODE 5 RESOURCE_LOCK gpu LABELS gbrun)
  endforeach()
endfunction()
