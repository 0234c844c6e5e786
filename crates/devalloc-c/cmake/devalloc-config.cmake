# Defines the target devalloc::devalloc: the headers and the library.

include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)

if(NOT TARGET devalloc::devalloc)
    get_filename_component(_devalloc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_library(devalloc::devalloc SHARED IMPORTED)
    set_target_properties(
        devalloc::devalloc
        PROPERTIES
            IMPORTED_LOCATION "${_devalloc_prefix}/lib/libdevalloc.so"
            IMPORTED_SONAME libdevalloc.so
            INTERFACE_INCLUDE_DIRECTORIES "${_devalloc_prefix}/include"
            # The toolkit's stub lets a machine without a driver link.
            INTERFACE_LINK_LIBRARIES CUDA::cuda_driver
    )
    unset(_devalloc_prefix)
endif()
