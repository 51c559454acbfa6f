set(backends
  etcd
  file
  redis
  redlock
  zookeeper
)

foreach(backend IN LISTS backends)
  add_subdirectory(${backend})
endforeach()
list(TRANSFORM backends PREPEND dlock_)

dlock_library(backends
  SOURCES registry.cpp
  PUBLIC dlock_core
  PRIVATE ${backends})
