dlock_find_c_library(nghttp2 nghttp2/nghttp2.h)
find_path(protozero_headers protozero/pbf_reader.hpp REQUIRED NO_CACHE)

dlock_library(etcd
  SOURCES
    backend.cpp client.cpp connection.cpp frames.cpp inspect.cpp layout.cpp members.cpp places.cpp
    replies.cpp requests.cpp session.cpp survey.cpp verdict.cpp watcher.cpp
  PUBLIC dlock_core
  PRIVATE dlock_net external::nghttp2)
target_include_directories(dlock_etcd SYSTEM PRIVATE ${protozero_headers})
