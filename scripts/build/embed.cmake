# Finds the CUDA Toolkit, builds device code into fatbins, and builds files into the program. Each
# function adds a source to GBRUN_EMBEDDED that defines a gb_embedded (runtime/core/embedded.h).

if(GBRUN_CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
endif()
if(GBRUN_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  set(GBRUN_NVCC ${CUDAToolkit_NVCC_EXECUTABLE})
  get_filename_component(GBRUN_TOOLKIT_ROOT ${CUDAToolkit_BIN_DIR} DIRECTORY)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90")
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

# NAME.cu becomes gb_NAME_fatbin.
function(gbrun_embed_kernels file)
  get_filename_component(name ${file} NAME_WE)
  set(fatbin ${PROJECT_BINARY_DIR}/embedded/${name}.fatbin)
  set(flags ${GBRUN_ARCH_FLAGS})
  string(REGEX MATCH "^(direct|elements|repack|shallow|wgmma)$" for_hopper ${name})
  if(for_hopper)
    set(flags -gencode=arch=compute_90a,code=sm_90a)
  elseif(name MATCHES "^(sweep|flat_sweep|scale)$") # these must agree with the host to the bit
    list(APPEND flags -fmad=false)
  endif()
  if(GBRUN_WERROR)
    list(APPEND flags -Werror=all-warnings)
  endif()
  if(GBRUN_NVCC AND (GBRUN_HAS_HOPPER OR NOT for_hopper))
    add_custom_command(OUTPUT ${fatbin} DEPENDS ${file} DEPFILE ${fatbin}.d VERBATIM
      COMMAND ${GBRUN_NVCC} -fatbin -std=c++17 ${flags} -I${PROJECT_SOURCE_DIR} -MD -MF ${fatbin}.d
        ${file} -o ${fatbin})
    gbrun_embed(gb_${name}_fatbin ${fatbin})
  else()
    gbrun_embed(gb_${name}_fatbin)
  endif()
  set(GBRUN_EMBEDDED ${GBRUN_EMBEDDED} PARENT_SCOPE)
endfunction()
