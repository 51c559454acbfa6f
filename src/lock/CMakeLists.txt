dlock_library(lock
  SOURCES acquire.cpp claims.cpp fence.cpp holding.cpp once_per.cpp reentry.cpp store.cpp
    waiter.cpp
  PUBLIC dlock_posix)
