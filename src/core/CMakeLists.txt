dlock_library(core
  SOURCES claim.cpp duration.cpp held.cpp lease.cpp name.cpp period.cpp queue.cpp text.cpp url.cpp
  PUBLIC dlock_fmt
  PRIVATE nlohmann_json::nlohmann_json)

if(NOT DLOCK_SHARED_LIBRARIES)
  target_sources(dlock_core PRIVATE fmt_library.cpp)
endif()
