# Each folder here is a backend, whose target is named after it.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE ".*/([^/]+)/CMakeLists.txt" "\\1")

foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
list(TRANSFORM folders PREPEND dlock_ OUTPUT_VARIABLE backends)

dlock_library(backends
  SOURCES registry.cpp
  PUBLIC dlock_core
  PRIVATE ${backends})
