# test_conformance.py runs this once for each store, which it starts.
add_executable(conformance_tests main.cpp contract.cpp rule.cpp)
target_link_libraries(conformance_tests PRIVATE dlock_backends dlock_lock GTest::gtest)
