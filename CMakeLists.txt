cmake_minimum_required(VERSION 3.25)
project(dlock VERSION 1.0.0 LANGUAGES CXX
  DESCRIPTION "Lock for shell scripts, cron jobs and CI whose job never outlives it")

option(BUILD_TESTING "Build the test programs" ON)
option(DLOCK_SHARED_LIBRARIES "Link the system's shared libraries, as distributions want" OFF)
option(DLOCK_WERROR "Treat warnings as errors" OFF)
set(DLOCK_SANITIZERS "" CACHE STRING "Passed to -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

include(GNUInstallDirs)
include(src/build.cmake)

add_subdirectory(src)
add_subdirectory(packaging)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
