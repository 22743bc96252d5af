#include "planner/planner.h"

namespace cubutterfly {

std::vector<const VariantInfo*> rank_variants(const Workload&, const Device&) { return {}; }

std::optional<Schedule> lower(const Workload&, const Device&, const VariantInfo&) { return {}; }

}  // namespace cubutterfly
