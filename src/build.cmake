# Compiler settings, and the helpers that each folder's CMakeLists.txt uses.

include(CheckLinkerFlag)
include(CheckPIESupported)
check_pie_supported()

# Designated initialisers leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${DLOCK_WERROR}>:-Werror>)
add_compile_options(-fstack-protector-strong -fvisibility=hidden -fno-semantic-interposition
  -ffunction-sections -fdata-sections -fno-plt)
# GCC 12 warns of impossible overlaps inside std::string (its bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
add_link_options(LINKER:-z,relro,-z,now,--as-needed,--gc-sections)

if(DLOCK_SANITIZERS)
  add_compile_options(-fsanitize=${DLOCK_SANITIZERS} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${DLOCK_SANITIZERS})
else()
  add_compile_options($<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()

# Start-up is most of what a lock costs, and each shared library adds to it.
if(NOT DLOCK_SHARED_LIBRARIES AND NOT DLOCK_SANITIZERS)
  add_link_options(-static-libstdc++ -static-libgcc)
  check_linker_flag(CXX LINKER:-z,pack-relative-relocs has_packed_relocations)
  if(has_packed_relocations)
    add_link_options(LINKER:-z,pack-relative-relocs)
  endif()
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# fmt's headers, for code that src/core/fmt_library.cpp or the shared library supplies.
add_library(dlock_fmt INTERFACE)
if(DLOCK_SHARED_LIBRARIES)
  target_link_libraries(dlock_fmt INTERFACE fmt::fmt)
else()
  get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(dlock_fmt SYSTEM INTERFACE ${fmt_headers})
endif()

# dlock_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) makes a folder's target, dlock_NAME.
function(dlock_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(dlock_${name} STATIC ${arg_SOURCES})
  target_include_directories(dlock_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(dlock_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# dlock_find_c_library(NAME HEADER) makes the target external::NAME for libNAME: its archive, or
# with DLOCK_SHARED_LIBRARIES its shared object.
function(dlock_find_c_library name header)
  if(DLOCK_SHARED_LIBRARIES)
    set(files lib${name}.so)
  else()
    set(files lib${name}.a lib${name}.so)
  endif()
  find_library(library NAMES ${files} REQUIRED NO_CACHE)
  find_path(include ${header} REQUIRED NO_CACHE)
  add_library(external::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(external::${name} PROPERTIES
    IMPORTED_LOCATION ${library} INTERFACE_INCLUDE_DIRECTORIES ${include})
endfunction()
