dlock_find_c_library(zookeeper_mt zookeeper/zookeeper.h)

dlock_library(zookeeper
  SOURCES backend.cpp connection.cpp handle.cpp inspect.cpp layout.cpp lease_dates.cpp probe.cpp
    records.cpp scan.cpp session.cpp survey.cpp sweep.cpp tree.cpp
  PUBLIC dlock_core
  PRIVATE dlock_net dlock_posix external::zookeeper_mt)
target_compile_definitions(dlock_zookeeper PRIVATE THREADED)
