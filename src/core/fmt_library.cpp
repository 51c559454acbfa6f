// Debian ships fmt only as a shared library, whose loading would add to every start. This file
// compiles it once, so that all others need nothing but the light <fmt/core.h>.

#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl(locale_ref) -> char;
