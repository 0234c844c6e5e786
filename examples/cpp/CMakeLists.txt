cmake_minimum_required(VERSION 3.24)

set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The oldest GPU. The driver compiles the kernels for later ones.")
project(paths LANGUAGES CXX CUDA)

find_package(devalloc 0.1 REQUIRED)

add_executable(paths main.cu walk.cu)
target_compile_features(paths PRIVATE cuda_std_17)
target_link_libraries(paths PRIVATE devalloc::devalloc)
