// The weight file that MIL's BLOBFILE reads.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ane::bridge {

// A file of one fp16 tensor (R20), whose record stands at kBlobOffset (R9).
std::vector<std::byte> blob_file(std::span<const std::byte> elements);

}  // namespace ane::bridge
