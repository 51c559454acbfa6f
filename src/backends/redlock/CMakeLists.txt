dlock_library(redlock
  SOURCES backend.cpp ballot.cpp inspection.cpp quorum.cpp
  PUBLIC dlock_core
  PRIVATE dlock_redis)
