dlock_library(file
  SOURCES backend.cpp bell.cpp directory.cpp expiry.cpp inspect.cpp queue_file.cpp
    queue_format.cpp records.cpp token_floor.cpp
  PUBLIC dlock_posix)
