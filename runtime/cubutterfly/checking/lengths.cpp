// Which lengths an op takes, and the Hadamard matrix that goes with each.
#include <bit>
#include <set>

#include "catalog_tables.h"
#include "checking/checking.h"
#include "error.h"

namespace cubutterfly {
namespace {

bool is_doubling_of(uint64_t length, uint64_t order) {
  return length % order == 0 && std::has_single_bit(length / order);
}

HadamardMatrix unpacked(const MatrixInfo& info) {
  HadamardMatrix matrix{info.order};
  for (const char digit : info.signs) {
    const int bits = digit <= '9' ? digit - '0' : digit - 'a' + 10;
    for (int bit = 3; bit >= 0; --bit) matrix.entries.push_back((bits >> bit & 1) != 0 ? -1 : 1);
  }
  return matrix;
}

}  // namespace

HadamardMatrix matrix_for_length(const Descriptor& descriptor, const OperatorInfo& op,
                                 uint64_t length) {
  const bool is_named = !descriptor.hadamard_set.empty();
  const uint32_t given = descriptor.hadamard.order;
  require(!op.paley_orders.empty() || (!is_named && given == 1), op.name,
          " takes no Hadamard matrix");
  if (given > 1) {
    require(is_doubling_of(length, given), "a Hadamard matrix of order ", given,
            " does not serve the length ", length, ", which is not that times a power of two");
    return descriptor.hadamard;
  }
  if (op.coefficient == Coefficient::kRoot && op.twist.root_multiple == 1) return {};

  std::set<uint32_t> orders;
  if (!is_named) {
    if (std::has_single_bit(length)) return {};
    orders.insert(op.paley_orders.begin(), op.paley_orders.end());
    for (const uint32_t order : orders) {
      if (is_doubling_of(length, order)) return {order};
    }
  }
  const MatrixInfo* largest = nullptr;
  for (const MatrixInfo& info : kNamedMatrices) {
    if (info.set != (is_named ? descriptor.hadamard_set : op.fallback_matrices)) continue;
    orders.insert(info.order);
    if (is_doubling_of(length, info.order)) largest = &info;
  }
  if (largest != nullptr) return unpacked(*largest);
  const bool may_embed = descriptor.spectra == 0 && !descriptor.pipeline.program;
  require(std::has_single_bit(length), op.name,
          is_named ? " with the matrices " + descriptor.hadamard_set : "",
          " does not take the length ", length, "; it takes a power of two",
          orders.empty() ? "" : text(", alone or times one of ", join(orders, ", ")),
          may_embed ? ", or any length under ZERO_EXTENDED_EMBEDDING" : "");
  return {};
}

}  // namespace cubutterfly
