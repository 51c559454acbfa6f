find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

dlock_library(net
  SOURCES dialer.cpp lookup.cpp openssl.cpp stream.cpp tls.cpp
  PUBLIC dlock_posix
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The headers only: the library is loaded when a URL asks for TLS.
target_include_directories(dlock_net SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})
