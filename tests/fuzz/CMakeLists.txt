# Every build compiles it, so that it cannot rot; only the fuzz preset links it.
add_library(fuzz_targets OBJECT parsers.cpp)
target_link_libraries(fuzz_targets PUBLIC dlock_backends dlock_lock)

if(DLOCK_SANITIZERS MATCHES fuzzer)
  add_executable(fuzz_parsers)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
