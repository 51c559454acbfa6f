dlock_library(supervise
  SOURCES channel.cpp guard.cpp job.cpp keeper.cpp process_tree.cpp signals.cpp spawn.cpp
  PUBLIC dlock_lock)
