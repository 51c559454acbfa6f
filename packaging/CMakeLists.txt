# What is installed beside the binary, and the packages that cpack makes of it all.

set(CPACK_PACKAGE_CONTACT "dlock maintainers <dlock@example.org>" CACHE STRING
  "The Maintainer field of the .deb")

install(FILES dlock.tmpfiles DESTINATION lib/tmpfiles.d RENAME dlock.conf)
install(FILES ../README.md ../CHANGELOG.md TYPE DOC)
install(FILES ../completions/dlock.bash RENAME dlock
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ../completions/dlock.fish
  DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh looks in one folder under /usr, and in another under every other prefix.
foreach(folder vendor-completions site-functions)
  install(FILES ../completions/dlock.zsh RENAME _dlock
    DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()

find_program(GZIP gzip REQUIRED)
function(install_compressed source destination)
  cmake_path(GET source FILENAME name)
  set(compressed ${CMAKE_CURRENT_BINARY_DIR}/${name}.gz)
  add_custom_command(OUTPUT ${compressed} DEPENDS ${source}
    COMMAND ${GZIP} -9 --no-name --stdout ${source} > ${compressed})
  add_custom_target(compress_${name} ALL DEPENDS ${compressed})
  install(FILES ${compressed} DESTINATION ${destination})
endfunction()

find_program(MD2MAN go-md2man REQUIRED)
file(GLOB pages CONFIGURE_DEPENDS ../man/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page STEM LAST_ONLY name)
  string(REGEX MATCH "[0-9]$" section ${name})
  add_custom_command(OUTPUT ${name} DEPENDS ${page} COMMAND ${MD2MAN} -in ${page} -out ${name})
  install_compressed(${CMAKE_CURRENT_BINARY_DIR}/${name} ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

string(TIMESTAMP release_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(debian-changelog.in changelog @ONLY)
install_compressed(${CMAKE_CURRENT_BINARY_DIR}/changelog ${CMAKE_INSTALL_DOCDIR})

include(notices.cmake)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME dlock-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION
  "Takes a lock, renews it while a job runs, gives the job a fencing token, and
releases it. The lock can live in a local directory, Redis, Redlock, etcd or
ZooKeeper.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Loaded at run time, so dpkg-shlibdeps cannot see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libssl3")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
