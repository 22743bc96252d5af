// The data type, and the types in which the two sides are stored.

#include <algorithm>

#include "catalog.h"
#include "checking/checking.h"
#include "error.h"

namespace cubutterfly {
namespace {

// Under R2C and C2R, the caller names the signal's type.
const StorageInfo* data_type_of(const Descriptor& descriptor) {
  const StorageInfo* named = storage_of(descriptor.storage);
  if (descriptor.fft_type == CUBUTTERFLY_FFT_C2C) return named;
  require(named->kind == Kind::kReal, "R2C and C2R take the signal's real data type, not ",
          named->name);
  return std::ranges::find_if(kStorages, [&](const StorageInfo& type) {
    return type.kind == Kind::kComplex && type.real == named;
  });
}

void check_data_type(const OperatorInfo& op, const StorageInfo& storage) {
  if (std::ranges::count(op.storage, storage.code) != 0) return;
  std::vector<std::string_view> legal;
  for (const auto code : op.storage) legal.push_back(storage_of(code)->name);
  reject(op.name, " does not take ", storage.name, " data; it takes ", join(legal, ", "),
         op.ring == Ring::kModular && storage.kind == Kind::kInteger && storage.bytes > 8
             ? ", unless cubutterflySetField names a field of that width"
             : "");
}

// What the side must be instead, or null if it converts.
const char* objection_to(const Workload& workload, int end, const StorageInfo& type) {
  const Kind own = workload.own_type(end)->kind;
  if (workload.field != nullptr && workload.storage->bytes > 8) {
    return &type == workload.storage ? nullptr : "the field's own type";
  }
  if (type.bytes > 16) return "at most 128 bits wide";
  if (type.kind == Kind::kInteger && type.bytes > 8 && workload.op->ring != Ring::kWrapping) {
    return "at most 64 bits wide";
  }
  if (own == Kind::kInteger) return type.kind == Kind::kInteger ? nullptr : "an integer";
  if (workload.real_signal && own == Kind::kComplex && type.kind != own && end == 1)
    return "complex";
  if (type.kind == Kind::kInteger && end == 1) return "a float";
  return own == Kind::kReal && type.kind == Kind::kComplex ? "real" : nullptr;
}

}  // namespace

void check_types(const Descriptor& descriptor, Workload& workload) {
  workload.storage = data_type_of(descriptor);
  if (const u32 limbs = workload.field != nullptr ? workload.field->prime.limb_count() : 0;
      limbs > 1) {
    require(workload.storage->kind == Kind::kInteger && workload.storage->bytes == 8 * limbs,
            workload.field->name, " takes uint", 64 * limbs, " data, not ", workload.storage->name);
  } else {
    check_data_type(*workload.op, *workload.storage);
  }
  for (const int end : kEnds) {
    const auto& named = descriptor.stored_types;
    const StorageInfo* type = named ? storage_of((*named)[end]) : workload.own_type(end);
    if (const char* objection = objection_to(workload, end, *type)) {
      reject("this ", end == 0 ? "input" : "output", " of ", workload.op->name,
             " cannot be stored as ", type->name, "; it must be ", objection);
    }
    workload.sides[end].type = type;
  }
}

}  // namespace cubutterfly
