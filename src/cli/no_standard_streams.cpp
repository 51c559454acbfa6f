// CLI11 includes <iostream>, which sets up std::cout, its siblings and every locale facet at each
// start. dlock never uses those streams, so the linker is told to call these instead (--wrap).

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void __wrap__ZNSt8ios_base4InitC1Ev(void* /*init*/) {}
extern "C" void __wrap__ZNSt8ios_base4InitD1Ev(void* /*init*/) {}
// NOLINTEND(readability-identifier-naming)
