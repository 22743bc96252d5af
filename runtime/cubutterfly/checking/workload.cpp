#include <algorithm>

#include "catalog_tables.h"
#include "checking/checking.h"
#include "error.h"
#include "plan_kind.h"

namespace cubutterfly {
namespace {

constexpr uint64_t kMaxLength = uint64_t{1} << 30;

const StorageInfo* storage_of(cubutterflyDataType_t code) {
  return std::ranges::find(kStorages, code, &StorageInfo::code);
}

void check_storage(const OperatorInfo& op, const StorageInfo& storage) {
  if (std::ranges::count(op.storage, storage.code) != 0) return;
  std::vector<std::string_view> legal;
  for (const auto code : op.storage) legal.push_back(storage_of(code)->name);
  reject(op.name, " does not take ", storage.name, " data; it takes ", join(legal, ", "));
}

void check_length(const OperatorInfo& op, uint64_t length) {
  const bool takes_any = op.coefficient == Coefficient::kRoot && !op.negacyclic;
  const auto is_paley_multiple = [&](uint64_t order) {
    return length % order == 0 && std::has_single_bit(length / order);
  };
  if (takes_any || std::has_single_bit(length)) return;
  if (std::ranges::any_of(op.paley_orders, is_paley_multiple)) return;
  const std::string multiples =
      op.paley_orders.empty() ? "" : text(", alone or times one of ", join(op.paley_orders, ", "));
  reject(op.name, " does not take the length ", length, "; it takes a power of two", multiples,
         ", or any length under ZERO_EXTENDED_EMBEDDING");
}

void check_modes(const Workload& workload) {
  const OperatorInfo& op = *workload.op;
  require(op.invertible || !workload.inverse, op.name, " has no inverse");
  if (workload.spectra != 0) {
    require(op.invertible, op.name, " has no inverse, so it has no convolution");
    require(workload.rank == 1, "a convolution has rank 1, not ", workload.rank);
    require(!workload.embedded, "a convolution takes the STANDARD length mode");
  }
  if (workload.bit_reversed) {
    require(
        op.ring == Ring::kModular && workload.rank == 1 && std::has_single_bit(workload.lengths[0]),
        "bit-reversed order needs an NTT of rank 1 whose length is a power of two");
  }
}

double whole_scale(const Descriptor& descriptor, const Workload& workload) {
  const OperatorInfo& op = *workload.op;
  if (op.ring != Ring::kReal && op.ring != Ring::kComplex) {
    require(descriptor.scale == 1, op.name, " works on integers, so it takes no scale");
    return 1;
  }
  const bool asked = descriptor.normalize_inverse || op.normalize == Normalize::kAlways;
  const bool divides =
      op.normalize != Normalize::kNever && (workload.spectra != 0 || (workload.inverse && asked));
  const auto points = static_cast<double>(workload.lengths[0] * workload.lengths[1]);
  return divides ? descriptor.scale / points : descriptor.scale;
}

}  // namespace

Workload check_workload(const Descriptor& descriptor) {
  Workload workload;
  workload.op = &*std::ranges::find(kOperators, descriptor.op, &OperatorInfo::code);
  workload.storage = storage_of(descriptor.storage);
  workload.rank = descriptor.rank;
  workload.extents = descriptor.extents;
  workload.inner_batch = descriptor.inner_batch;
  workload.batch = descriptor.batch;
  workload.inverse = descriptor.inverse && descriptor.spectra == 0;
  workload.in_place = descriptor.in_place;
  workload.embedded = descriptor.embedded;
  workload.bit_reversed = descriptor.bit_reversed;
  workload.spectra = descriptor.spectra;

  check_storage(*workload.op, *workload.storage);
  for (uint32_t axis = 0; axis < workload.rank; ++axis) {
    const uint64_t extent = workload.extents[axis];
    require(extent <= kMaxLength, "the extent ", extent, " is past the limit of 2^",
            std::countr_zero(kMaxLength));
    workload.lengths[axis] = workload.embedded ? std::bit_ceil(extent) : extent;
    check_length(*workload.op, workload.lengths[axis]);
  }
  check_modes(workload);
  workload.scale = whole_scale(descriptor, workload);
  check_layout(descriptor, workload);
  if (workload.op->ring == Ring::kModular) check_moduli(descriptor, workload);
  if (workload.op->coefficient == Coefficient::kMatrix) check_matrices(descriptor, workload);
  return workload;
}

}  // namespace cubutterfly
