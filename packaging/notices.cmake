# The notices of the libraries whose code is in the binary, from the packages that supplied it.

set(libraries libcli11-dev libfmt-dev libprotozero-dev nlohmann-json3-dev)
if(NOT DLOCK_SHARED_LIBRARIES)
  string(REGEX MATCH "^[0-9]+" compiler_major ${CMAKE_CXX_COMPILER_VERSION})
  list(APPEND libraries
    libhiredis-dev libnghttp2-dev libzookeeper-mt-dev libstdc++-${compiler_major}-dev)
endif()

set(notices ${CMAKE_INSTALL_DOCDIR}/notices)
foreach(library IN LISTS libraries)
  string(REGEX REPLACE "-dev$" "" name ${library})
  file(GLOB files /usr/share/doc/${library}/copyright)
  if(NOT files)
    message(WARNING "No notice was found for ${name}; add it before you pass a package on")
  endif()
  install(FILES ${files} DESTINATION ${notices}/${name})
endforeach()

# Debian puts this with the server, so it is there only on a machine that has that.
install(FILES /usr/share/doc/zookeeper/NOTICE.txt DESTINATION ${notices}/libzookeeper-mt OPTIONAL)

# Debian's notices refer to this text instead of repeating it, and a tarball travels without it.
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION ${notices} OPTIONAL)
