# Finds the CUDA Toolkit, builds device code into fatbins, and builds files into the program. Each
# function adds a source to GBRUN_EMBEDDED that defines a gb_embedded (runtime/core/embedded.h).

if(GBRUN_CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
endif()
if(GBRUN_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  set(GBRUN_NVCC ${CUDAToolkit_NVCC_EXECUTABLE})
  get_filename_component(GBRUN_TOOLKIT_ROOT ${CUDAToolkit_BIN_DIR} DIRECTORY)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    include(${CMAKE_CURRENT_LIST_DIR}/architectures.cmake)
  endif()
  message(STATUS "CUDA Toolkit ${CUDAToolkit_VERSION}, for ${CMAKE_CUDA_ARCHITECTURES}")
else()
  message(STATUS "No CUDA Toolkit 12.4 or later: this build is CPU-only")
endif()

# The list means what it means to CMake's own CUDA support.
foreach(entry IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(NOT entry MATCHES "^([0-9]+[af]?)(-real|-virtual)?$")
    list(APPEND GBRUN_ARCH_FLAGS -arch=${entry})
    set(GBRUN_HAS_HOPPER ON)
    continue()
  endif()
  set(arch ${CMAKE_MATCH_1})
  if(NOT entry MATCHES "-virtual")
    list(APPEND GBRUN_ARCH_FLAGS -gencode=arch=compute_${arch},code=sm_${arch})
  endif()
  if(NOT entry MATCHES "-real")
    list(APPEND GBRUN_ARCH_FLAGS -gencode=arch=compute_${arch},code=compute_${arch})
  endif()
  if(arch MATCHES "^90")
    set(GBRUN_HAS_HOPPER ON)
  endif()
endforeach()

# With no file, the data is empty.
function(gbrun_embed symbol)
  set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.s)
  if(ARGN)
    set(content ".incbin \"${ARGN}\"")
  endif()
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
.section .rodata
.balign 16
1: @content@
2: .byte 0
.section .data.rel.ro, "aw"
.balign 8
.globl @symbol@
@symbol@: .quad 1b, 2b
.section .note.GNU-stack, "", %progbits
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}")
  set(GBRUN_EMBEDDED ${GBRUN_EMBEDDED} ${source} PARENT_SCOPE)
endfunction()

# NAME.cu becomes gb_NAME_kernels, a gb_builtin (runtime/device/gpu.h).
function(gbrun_embed_kernels file)
  get_filename_component(name ${file} NAME_WE)
  set(stem ${PROJECT_BINARY_DIR}/embedded/${name})
  string(REGEX MATCH "^(direct|elements|repack|shallow|wgmma)$" for_hopper ${name})
  string(REGEX MATCH "^(direct|mma|sgemm|simt|wgmma)$" has_tiles ${name})
  string(REGEX MATCH "^(sweep|flat_sweep|scale)$" is_exact ${name})
  set(flags ${GBRUN_ARCH_FLAGS})
  if(for_hopper)
    set(flags -gencode=arch=compute_90a,code=sm_90a)
  elseif(is_exact)
    list(APPEND flags -fmad=false)
  endif()
  if(GBRUN_WERROR)
    list(APPEND flags -Werror=all-warnings)
  endif()
  if(GBRUN_NVCC AND (GBRUN_HAS_HOPPER OR NOT for_hopper) AND (GBRUN_ALL_KERNELS OR NOT has_tiles))
    add_custom_command(OUTPUT ${stem}.fatbin DEPENDS ${file} DEPFILE ${stem}.fatbin.d VERBATIM
      COMMAND ${GBRUN_NVCC} -fatbin -std=c++17 ${flags} -I${PROJECT_SOURCE_DIR} -MD
        -MF ${stem}.fatbin.d ${file} -o ${stem}.fatbin)
    gbrun_embed(gb_${name}_fatbin ${stem}.fatbin)
  else()
    gbrun_embed(gb_${name}_fatbin)
  endif()
  set(join ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/join_source.cmake)
  add_custom_command(OUTPUT ${stem}.cu DEPENDS ${file} ${join} DEPFILE ${stem}.cu.d VERBATIM
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCE=${file} -DOUTPUT=${stem}.cu -P ${join})
  gbrun_embed(gb_${name}_source ${stem}.cu)
  file(GENERATE OUTPUT ${stem}_kernels.c CONTENT "#include \"runtime/device/gpu.h\"
extern const gb_embedded gb_${name}_fatbin, gb_${name}_source;
const gb_builtin gb_${name}_kernels = {\"${name}.cu\", &gb_${name}_fatbin, &gb_${name}_source,
  .has_tiles = $<BOOL:${has_tiles}>, .is_exact = $<BOOL:${is_exact}>};
")
  set(GBRUN_EMBEDDED ${GBRUN_EMBEDDED} ${stem}_kernels.c PARENT_SCOPE)
endfunction()
