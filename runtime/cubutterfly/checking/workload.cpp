// Runs the checks in order, and settles the operator, the lengths and the scale.
#include <algorithm>

#include "catalog_tables.h"
#include "checking/checking.h"
#include "error.h"
#include "modular.h"
#include "plan_kind.h"
#include "sizes.h"

namespace cubutterfly {
namespace {

// More than any GPU holds.
constexpr int kMaxDataLog2 = 42;

// 0.9's way to ask for a real FFT names the complex op.
const OperatorInfo* operator_of(const Descriptor& descriptor) {
  const OperatorInfo& named = *std::ranges::find(kOperators, descriptor.op, &OperatorInfo::code);
  if (descriptor.fft_type == CUBUTTERFLY_FFT_C2C || named.real_signal) return &named;
  require(named.is_fourier(), "R2C and C2R are types of FFT, not of ", named.name);
  return &*std::ranges::find_if(kOperators, &OperatorInfo::real_signal);
}

void check_modes(const Workload& workload) {
  const OperatorInfo& op = *workload.op;
  require(op.invertible || !workload.inverse, op.name, " has no inverse");
  if (workload.spectra != 0) {
    require(op.invertible, op.name, " has no inverse, so it has no convolution");
    require(!workload.embedded, "a convolution takes the STANDARD length mode");
  }
}

// Strides may overlap, so the sides' sizes do not bound the number of points.
void check_total(const Descriptor& descriptor, const Workload& workload) {
  const auto total = [&](std::string_view what, std::vector<uint64_t> counts) {
    uint128_t bytes = workload.storage->bytes;
    std::ranges::copy(workload.lengths(), std::back_inserter(counts));
    for (const uint64_t count : counts) {
      require((bytes *= count) <= uint64_t{1} << kMaxDataLog2, "the size of the ", what,
              " overflows: the limit is 2^", kMaxDataLog2, " bytes");
    }
  };
  std::vector<uint64_t> counts{descriptor.batch, descriptor.inner_batch};
  if (descriptor.layout) {
    counts.clear();
    for (const auto& axis : descriptor.layout->batches) counts.push_back(axis.count);
  }
  total("workload", counts);
  total("spectra", {workload.spectra});
}

void check_scale(const Descriptor& descriptor, Workload& workload) {
  const OperatorInfo& op = *workload.op;
  const bool asked = descriptor.normalize_inverse || op.normalize == Normalize::kAlways;
  const bool divides =
      op.normalize != Normalize::kNever && (workload.spectra != 0 || (workload.inverse && asked));
  if (workload.storage->kind != Kind::kInteger) {
    workload.scale = descriptor.scale / (divides ? static_cast<double>(workload.points()) : 1);
    return;
  }
  require(descriptor.scale == 1, op.name, " works on integers, so it takes no scale");
  if (divides && op.ring == Ring::kWrapping)
    workload.halvings = std::countr_zero(workload.points());
  require(workload.halvings < 8 * workload.storage->bytes, workload.storage->name,
          " has too few bits to be divided by ", workload.points());
}

// An orthogonal transform's partial results are no larger than its whole one, so scaling keeps them
// in range. Nothing bounds them if part of that result is dropped, or is stored in a wider type.
const StorageInfo* type_between_passes(const Workload& workload) {
  const OperatorInfo& op = *workload.op;
  const bool orthogonal =
      op.normalize != Normalize::kNever && op.coefficient != Coefficient::kMatrix;
  const bool bounded = orthogonal && workload.spectra == 0 && workload.is_whole(1) &&
                       workload.input().type->real == workload.storage->real &&
                       workload.output().type == workload.own_type(1);
  const bool wider_output = workload.output().type->real->bytes > workload.storage->real->bytes;
  return wider_output || (workload.storage->short_range && !bounded) ? workload.storage->computed
                                                                     : workload.storage;
}

}  // namespace

Workload check_workload(const Descriptor& descriptor) {
  Workload workload;
  workload.op = operator_of(descriptor);
  workload.real_signal = workload.op->real_signal;
  const bool directed = descriptor.fft_type != CUBUTTERFLY_FFT_C2C;
  workload.inverse = (directed ? descriptor.fft_type == CUBUTTERFLY_FFT_C2R : descriptor.inverse) &&
                     descriptor.spectra == 0;
  workload.in_place = descriptor.in_place;
  workload.embedded = descriptor.embedded;
  workload.spectra = descriptor.spectra;
  choose_field(descriptor, workload);

  check_types(descriptor, workload);
  for (const uint64_t extent : descriptor.extents) {
    require(extent <= kLongestAxis, "the extent ", extent, " is past the limit of 2^",
            CUBUTTERFLY_MAX_EXTENT_BITS);
    workload.axes.push_back(
        {.extent = extent, .length = workload.embedded ? std::bit_ceil(extent) : extent});
    TransformAxis& axis = workload.axes.back();
    require(workload.blowup <= kLongestAxis / extent, "the extent ", extent, " times the blowup ",
            workload.blowup, " is past the limit of 2^", CUBUTTERFLY_MAX_EXTENT_BITS);
    axis.length *= std::max<uint64_t>(workload.blowup, 1);
    axis.hadamard = matrix_for_length(descriptor, *workload.op, axis.length);
  }
  check_modes(workload);
  check_total(descriptor, workload);
  check_scale(descriptor, workload);
  check_layout(descriptor, workload);
  workload.between = type_between_passes(workload);
  if (workload.op->ring == Ring::kModular) check_moduli(descriptor, workload);
  if (workload.op->coefficient == Coefficient::kMatrix) check_matrices(descriptor, workload);
  return workload;
}

}  // namespace cubutterfly
