// The winners that `opwright calibrate` has measured, from the device profiles.
#pragma once

#include "device.h"
#include "selection/table_types.h"

namespace cubutterfly {

struct TableEntry {
  const MeasuredDevice* device;
  const Winner* winner;
};

bool has_application_table(const Device& device);

std::optional<TableEntry> find_in_application_table(const Workload& workload, const Device& device);

}  // namespace cubutterfly
