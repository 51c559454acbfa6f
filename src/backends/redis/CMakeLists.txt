dlock_find_c_library(hiredis hiredis/hiredis.h)

# One script, so that a server has all of it or none. lua/restart.lua says why it has two heads.
set(body "")
foreach(part start writes restart alone storage views session votes main)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lua/${part}.lua)
  file(READ lua/${part}.lua text)
  string(APPEND body "\n${text}")
endforeach()
set(plain_head "local past_guard = false")
set(past_guard_head "local past_guard = true")
string(SHA1 plain_sha "${plain_head}${body}")
string(SHA1 past_guard_sha "${past_guard_head}${body}")
configure_file(script_text.h.in generated/script_text.h @ONLY)

dlock_library(redis
  SOURCES backend.cpp connection.cpp health.cpp listener.cpp majority.cpp node.cpp resp.cpp
    router.cpp script.cpp scripted_backend.cpp sentinel.cpp servers.cpp session.cpp
    settings.cpp
  PUBLIC dlock_net
  PRIVATE external::hiredis)
target_include_directories(dlock_redis SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
