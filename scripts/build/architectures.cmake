# Sets CMAKE_CUDA_ARCHITECTURES where it was not given.
if(GBRUN_ALL_KERNELS)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
  return()
endif()

# This machine's cards, as far as nvcc knows them. Any other card compiles what it uses.
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
  OUTPUT_VARIABLE present ERROR_QUIET)
execute_process(COMMAND ${GBRUN_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
string(REGEX MATCHALL "[0-9]+" known "${known}")
string(REPLACE "." "" present "\n${present}")
foreach(arch IN LISTS known)
  if(arch GREATER_EQUAL 75 AND present MATCHES "\n${arch}\n")
    list(APPEND CMAKE_CUDA_ARCHITECTURES ${arch}-real)
  endif()
endforeach()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 90-real)
endif()
