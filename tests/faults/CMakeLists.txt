add_executable(recording_job recording_job.cpp)
target_link_libraries(recording_job PRIVATE dlock_posix)

# A dlock whose deadline is wrong on purpose, which the checker must catch. The linker takes the
# definitions in late_deadline.cpp and then has no use for core's.
add_executable(dlock_with_late_deadline late_deadline.cpp ../../src/main.cpp)
target_link_libraries(dlock_with_late_deadline PRIVATE dlock_cli)
