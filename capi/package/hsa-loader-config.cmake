# Gives find_package(hsa-loader) the target hsa-loader::hsa-loader, wherever the package was unpacked.
if(NOT TARGET hsa-loader::hsa-loader)
  get_filename_component(_hsa_loader_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(hsa-loader::hsa-loader SHARED IMPORTED)
  set_target_properties(hsa-loader::hsa-loader PROPERTIES
    IMPORTED_LOCATION "${_hsa_loader_prefix}/lib/libhsa_loader.so"
    IMPORTED_SONAME libhsa_loader.so
    INTERFACE_INCLUDE_DIRECTORIES "${_hsa_loader_prefix}/include")
  unset(_hsa_loader_prefix)
endif()
