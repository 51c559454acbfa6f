find_package(CLI11 REQUIRED)

dlock_library(cli
  SOURCES acquire.cpp arguments.cpp break.cpp catalog.cpp check.cpp console.cpp doctor.cpp
    fence.cpp grant_output.cpp help.cpp job_exit.cpp json.cpp list.cpp lock_tables.cpp mistakes.cpp
    release.cpp renew.cpp report_file.cpp request.cpp run.cpp status.cpp store_options.cpp
    table.cpp target.cpp values.cpp wait_display.cpp
  PUBLIC dlock_supervise
  PRIVATE dlock_backends CLI11::CLI11 nlohmann_json::nlohmann_json)

set_source_files_properties(help.cpp PROPERTIES
  COMPILE_DEFINITIONS DLOCK_VERSION="${PROJECT_VERSION}")
