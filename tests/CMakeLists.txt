find_package(GTest REQUIRED)

# Optimising tests would cost more time than it saves.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_subdirectory(conformance)
add_subdirectory(unit)
