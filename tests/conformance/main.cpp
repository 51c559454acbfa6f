#include <iostream>

#include "client.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc != 2) {
    std::cerr << "usage: conformance_tests [GOOGLETEST OPTIONS] URL | --backends\n";
    return 2;
  }
  dlock::store_url = argv[1];
  if (dlock::store_url == "--backends") {
    for (const auto& kind : dlock::backend_kinds()) {
      std::cout << kind.name << '\n';
    }
    return 0;
  }
  return RUN_ALL_TESTS();
}
