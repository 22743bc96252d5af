// The kernels' headers, which cmake/embed_headers.cmake compiles into the library.
#pragma once

#include <span>

namespace cubutterfly::cuda {

extern const std::span<const char* const> kHeaderNames;
extern const std::span<const char* const> kHeaderTexts;
extern const char kHeadersDigest[];  // SHA-256 of the names and texts

}  // namespace cubutterfly::cuda
