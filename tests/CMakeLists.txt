find_package(GTest REQUIRED)

# Optimising tests would cost more time than it saves.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_subdirectory(bench)
add_subdirectory(conformance)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(unit)

# It is preloaded into shells too, which have no sanitizer's runtime.
add_library(clock_shift MODULE support/clock_shift.cpp)
set_target_properties(clock_shift PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} COMPILE_OPTIONS "" LINK_OPTIONS "")
