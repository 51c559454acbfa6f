add_executable(unit_tests
  etcd.cpp
  formats.cpp
  parsing.cpp
  redis.cpp
  rules.cpp
  zookeeper.cpp
)
target_link_libraries(unit_tests PRIVATE dlock_backends dlock_lock GTest::gtest_main)
add_test(NAME unit COMMAND unit_tests)
