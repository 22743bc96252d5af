# Script mode. Writes OUTPUT, which defines what cuda/embedded_headers.h declares, from HEADERS.
foreach(header IN LISTS HEADERS)
  cmake_path(GET header FILENAME name)
  file(READ "${header}" content)
  string(APPEND names "    \"${name}\",\n")
  string(APPEND texts "R\"opwright_header(${content})opwright_header\",\n")
endforeach()
string(SHA256 digest "${names}${texts}")
file(WRITE "${OUTPUT}" "#include \"cuda/embedded_headers.h\"

namespace cubutterfly::cuda {

constexpr const char* kNames[] = {\n${names}};
constexpr const char* kTexts[] = {\n${texts}};

constinit const std::span<const char* const> kHeaderNames = kNames;
constinit const std::span<const char* const> kHeaderTexts = kTexts;
const char kHeadersDigest[] = \"${digest}\";

}  // namespace cubutterfly::cuda
")
