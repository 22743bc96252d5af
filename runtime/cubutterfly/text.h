// Builds messages and keys. Unlike a stream, this ignores the locale and reports a failed
// allocation.
#pragma once

#include <charconv>
#include <concepts>
#include <string>
#include <string_view>

namespace cubutterfly {

inline void append(std::string& to, std::string_view piece) { to += piece; }
inline void append(std::string& to, std::integral auto number) { to += std::to_string(number); }

// As printf's %.17g.
inline void append(std::string& to, double number) {
  char digits[32];
  to.append(digits,
            std::to_chars(digits, std::end(digits), number, std::chars_format::general, 17).ptr);
}

std::string text(const auto&... pieces) {
  std::string whole;
  (append(whole, pieces), ...);
  return whole;
}

std::string join(const auto& pieces, std::string_view separator) {
  std::string whole;
  for (std::string_view before; const auto& piece : pieces) {
    whole += text(before, piece);
    before = separator;
  }
  return whole;
}

}  // namespace cubutterfly
