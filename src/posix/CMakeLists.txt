dlock_library(posix
  SOURCES clock.cpp failure.cpp file.cpp process.cpp random.cpp thread.cpp wait.cpp
  PUBLIC dlock_core)
