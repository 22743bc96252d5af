// Look-ups in the tables that the generator derives from the specs.
#pragma once

#include <algorithm>

#include "catalog_tables.h"

namespace cubutterfly {

// The API has checked the code.
inline const StorageInfo* storage_of(cubutterflyDataType_t code) {
  return std::ranges::find(kStorages, code, &StorageInfo::code);
}

}  // namespace cubutterfly
