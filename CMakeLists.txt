cmake_minimum_required(VERSION 3.22)
project(gbrun VERSION 0.2.0 DESCRIPTION "A GPU kernel benchmark runner scripted in Lua" LANGUAGES C ASM)

option(GBRUN_CUDA "Build the cuda device if the CUDA Toolkit is found" ON)
option(GBRUN_ALL_KERNELS "Compile every built-in kernel now, so that they need only the driver" ON)
option(GBRUN_PYTHON "Build the Python package, in build/python" OFF)
option(GBRUN_TESTS "Build the tests, and a gbrun with sanitizers" OFF)
option(GBRUN_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

# What every C file is compiled and linked with. Contraction is off so that the host and the GPU
# make the same random numbers.
add_library(gbrun_settings INTERFACE)
target_include_directories(gbrun_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(gbrun_settings INTERFACE -Wall -Wextra -Wno-unused-parameter
  -Wno-missing-field-initializers -ffp-contract=off $<$<BOOL:${GBRUN_WERROR}>:-Werror>)
find_package(Threads REQUIRED)
target_link_libraries(gbrun_settings INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)

# Static libraries are preferred, so that the binary can be copied to any machine.
function(gbrun_require name header package)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES lua5.4 lua54)
  list(TRANSFORM ARGN REPLACE "(.+)" "lib\\1.a" OUTPUT_VARIABLE archives)
  find_library(${name}_LIBRARY NAMES ${archives} ${ARGN})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${name} is missing (on Debian and Ubuntu, the package ${package})")
  endif()
  target_include_directories(gbrun_settings SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(gbrun_settings INTERFACE ${${name}_LIBRARY})
endfunction()
gbrun_require(Lua lauxlib.h liblua5.4-dev lua5.4 lua54 lua)
gbrun_require(Jansson jansson.h libjansson-dev jansson)
gbrun_require(xxHash xxhash.h libxxhash-dev xxhash)
gbrun_require(libffi ffi.h libffi-dev ffi)

include(scripts/build/embed.cmake)
file(RELATIVE_PATH installed_scripts ${CMAKE_INSTALL_FULL_BINDIR}
  ${CMAKE_INSTALL_FULL_DATADIR}/gbrun/scripts)
target_compile_definitions(gbrun_settings INTERFACE _GNU_SOURCE GB_VERSION="${PROJECT_VERSION}"
  GB_INSTALLED_SCRIPTS="${installed_scripts}"
  GB_TOOLKIT_ROOT="${GBRUN_TOOLKIT_ROOT}" GB_SOURCE_SCRIPTS="${PROJECT_SOURCE_DIR}/scripts")

file(GLOB_RECURSE GBRUN_ENGINE CONFIGURE_DEPENDS runtime/*.c kernels/*.c)
set(streams ${PROJECT_SOURCE_DIR}/runtime/library/streams.c)
file(GLOB injection CONFIGURE_DEPENDS runtime/capture/injection/*.c)
list(REMOVE_ITEM GBRUN_ENGINE ${streams} ${injection})
file(GLOB GBRUN_BINDINGS CONFIGURE_DEPENDS bindings/lua/*.c)
list(FILTER GBRUN_BINDINGS EXCLUDE REGEX "/main\\.c$")
if(GBRUN_NVCC)
  target_compile_definitions(gbrun_settings INTERFACE GB_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
  target_include_directories(gbrun_settings SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
    ${GBRUN_TOOLKIT_ROOT}/extras/CUPTI/include ${PROJECT_BINARY_DIR}/empty_headers)
  # cupti_profiler_host.h includes <string>, and does not use it.
  file(CONFIGURE OUTPUT empty_headers/string CONTENT "")
  list(FILTER GBRUN_ENGINE EXCLUDE REGEX "/no_(cuda|nvrtc)\\.c$")
else()
  list(FILTER GBRUN_ENGINE EXCLUDE REGEX "/runtime/(device/cuda/[^/]*|compile/nvrtc\\.c)$")
endif()

file(GLOB_RECURSE device_code CONFIGURE_DEPENDS runtime/*.cu kernels/*.cu)
foreach(file IN LISTS device_code)
  gbrun_embed_kernels(${file})
endforeach()
file(GLOB headers CONFIGURE_DEPENDS runtime/compile/include/*)
foreach(file IN LISTS headers)
  get_filename_component(name ${file} NAME_WE)
  gbrun_embed(gb_${name}_header ${file})
endforeach()
gbrun_embed(gb_element_header ${PROJECT_SOURCE_DIR}/runtime/core/element.h)
gbrun_embed(gb_tools_json ${PROJECT_SOURCE_DIR}/runtime/serve/tools.json)
gbrun_embed(gb_replay_preamble ${PROJECT_SOURCE_DIR}/runtime/capture/preamble.lua)
file(GLOB page_parts CONFIGURE_DEPENDS runtime/report/page/*)
foreach(file IN LISTS page_parts)
  get_filename_component(name ${file} NAME)
  string(MAKE_C_IDENTIFIER gb_page_${name} symbol)
  gbrun_embed(${symbol} ${file})
endforeach()
add_library(gbrun_embedded STATIC ${GBRUN_EMBEDDED})
target_link_libraries(gbrun_embedded PRIVATE gbrun_settings)

# The engine and the program, built with the flags that follow the suffix.
function(gbrun_add_program suffix)
  add_library(gbrun_engine${suffix} STATIC ${GBRUN_ENGINE})
  target_link_libraries(gbrun_engine${suffix} PUBLIC gbrun_settings gbrun_embedded)
  target_compile_options(gbrun_engine${suffix} PUBLIC ${ARGN})
  target_link_options(gbrun_engine${suffix} PUBLIC ${ARGN})
  add_library(gbrun_bindings${suffix} STATIC ${GBRUN_BINDINGS})
  target_link_libraries(gbrun_bindings${suffix} PUBLIC gbrun_engine${suffix})
  add_executable(gbrun${suffix} ${PROJECT_SOURCE_DIR}/bindings/lua/main.c)
  target_link_libraries(gbrun${suffix} PRIVATE gbrun_bindings${suffix} gbrun_hosted_archive
    gbrun_injection_archive)
  set_target_properties(gbrun${suffix} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
gbrun_add_program("")

# A shared object that holds the engine and its libraries, and exports only `names`.
function(gbrun_add_shared target kind names)
  add_library(${target} ${kind} ${streams})
  set(exports ${PROJECT_BINARY_DIR}/${target}.exports)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: ${names}; local: *; };\n")
  target_link_libraries(${target} PRIVATE gbrun_engine)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},--as-needed,--wrap=stdin,--wrap=stdout,--wrap=stderr)
endfunction()

gbrun_add_shared(libgbrun SHARED gbrun_*)
# The engine is an archive, so the linker has to be asked for each of the library's files.
target_link_options(libgbrun PRIVATE LINKER:--no-undefined
  LINKER:-u,gbrun_open,-u,gbrun_wrap,-u,gbrun_measure,-u,gbrun_summary_at,-u,gbrun_write
  LINKER:-u,gbrun_search,-u,gbrun_compare)
target_include_directories(libgbrun INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/library> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(libgbrun PROPERTIES OUTPUT_NAME gbrun)

include(scripts/build/hosted.cmake)
include(scripts/build/injection.cmake)
if(GBRUN_PYTHON OR SKBUILD)
  include(scripts/build/python.cmake)
endif()
if(NOT SKBUILD)
  include(scripts/build/install.cmake)
endif()

if(GBRUN_TESTS)
  add_subdirectory(tests)
endif()
