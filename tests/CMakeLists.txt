set(sanitizers -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
gbrun_add_program(_sanitized ${sanitizers})

find_path(cmocka_INCLUDE_DIR cmocka.h)
find_library(cmocka_LIBRARY cmocka)
if(NOT cmocka_INCLUDE_DIR OR NOT cmocka_LIBRARY)
  message(FATAL_ERROR "cmocka is missing (on Debian and Ubuntu, the package libcmocka-dev)")
endif()

file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(file IN LISTS units)
  get_filename_component(name ${file} NAME_WE)
  add_executable(test_${name} ${file})
  target_include_directories(test_${name} SYSTEM PRIVATE ${cmocka_INCLUDE_DIR})
  target_link_libraries(test_${name} PRIVATE gbrun_engine_sanitized ${cmocka_LIBRARY})
endforeach()

add_executable(coverage bench/coverage.c)
target_link_libraries(coverage PRIVATE gbrun_engine)

gbrun_add_shared(route_prices MODULE "*_route; *_routes; constant_*")
target_sources(route_prices PRIVATE bench/route_prices.c)

if(GBRUN_NVCC)
  set(folder ${PROJECT_BINARY_DIR}/standin)
  file(GLOB parts CONFIGURE_DEPENDS standin/*.c)
  add_library(standin SHARED ${parts})
  target_link_libraries(standin PRIVATE gbrun_settings)
  set_target_properties(standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${folder})
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK libcuda.so.1 ${folder}/libcupti.so.${CUDAToolkit_VERSION_MAJOR} SYMBOLIC)
endif()

# With clang this is a libFuzzer program. Otherwise it is only compiled, so that it cannot rot.
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
  gbrun_add_program(_fuzzed ${sanitizers} -fsanitize=fuzzer-no-link)
  set_target_properties(gbrun_fuzzed gbrun_engine_fuzzed PROPERTIES EXCLUDE_FROM_ALL ON)
  add_executable(fuzz EXCLUDE_FROM_ALL fuzz/fuzz.c)
  target_link_libraries(fuzz PRIVATE gbrun_engine_fuzzed -fsanitize=fuzzer)
else()
  add_library(fuzz OBJECT fuzz/fuzz.c)
  target_link_libraries(fuzz PRIVATE gbrun_settings)
endif()
