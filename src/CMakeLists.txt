add_subdirectory(core)
add_subdirectory(posix)
add_subdirectory(net)
add_subdirectory(backends)
