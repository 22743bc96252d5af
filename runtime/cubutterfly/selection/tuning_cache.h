// The caller's file of measured choices: lines of key, tab, algorithm ID.
#pragma once

#include <string>
#include <vector>

#include "descriptor.h"
#include "device.h"

namespace cubutterfly {

std::string workload_key(const Descriptor& descriptor, const Workload& workload,
                         const Device& device);

// For a composite or modular Bluestein workload, the key of the packed, in-place transform on each
// axis, axis 1 first. Otherwise empty.
std::vector<std::string> axis_keys(const Descriptor& descriptor, const Workload& workload,
                                   const Device& device);

// The distinct IDs stored under a key, the latest first. An unreadable file is an empty cache.
std::vector<std::string> read_tuning_cache(const std::string& path, const std::string& key);

void append_to_tuning_cache(const std::string& path, const std::string& key, std::string_view id);

}  // namespace cubutterfly
