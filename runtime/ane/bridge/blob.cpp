#include "bridge/blob.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "bridge/bridge.h"

namespace ane::bridge {
namespace {

struct Header {
  uint32_t record_count = 1;
  uint32_t format_version = 2;
  std::byte unused_in_file[56] = {};

  uint32_t sentinel = 0xDEADBEEF;
  uint32_t element_type = 1;  // fp16
  uint64_t data_bytes = 0;
  uint64_t data_position = sizeof(Header);
  std::byte unused_in_record[40] = {};
};

static_assert(std::endian::native == std::endian::little);
static_assert(offsetof(Header, sentinel) == kBlobOffset && sizeof(Header) == 128);

}  // namespace

std::vector<std::byte> blob_file(std::span<const std::byte> elements) {
  const Header header{.data_bytes = elements.size()};
  std::vector<std::byte> file(sizeof header + elements.size());
  const auto data = std::ranges::copy(std::as_bytes(std::span(&header, 1)), file.begin()).out;
  std::ranges::copy(elements, data);
  return file;
}

}  // namespace ane::bridge
