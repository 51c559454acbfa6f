// The job of the hand-off benchmark. Usage: bench_stamp MILLISECONDS
// Prints the times of its first and last instructions, in nanoseconds.

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

long now() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

}  // namespace

int main(int argc, char** argv) {
  // Into the buffer, so that jobs that run side by side write whole lines.
  std::printf("%ld ", now());
  ::usleep(argc == 2 ? static_cast<useconds_t>(std::atoi(argv[1])) * 1000 : 0);
  std::printf("%ld\n", now());
  std::fflush(stdout);
  std::_Exit(0);
}
