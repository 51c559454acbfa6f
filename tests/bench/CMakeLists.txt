add_executable(bench_backend backend.cpp)
target_link_libraries(bench_backend PRIVATE dlock_backends dlock_lock external::hiredis)

add_executable(bench_stamp stamp.cpp)

# Unlike the tests, these are timed.
set_source_files_properties(backend.cpp stamp.cpp PROPERTIES COMPILE_OPTIONS -O2)
