#include "checking/checking.h"
#include "error.h"
#include "modular.h"
#include "plan_kind.h"

namespace cubutterfly {
namespace {

// More than any address space holds, and small enough that the planner's sums cannot overflow.
constexpr int kMaxSpanLog2 = 56;
// More than any GPU holds. A schedule grows with its data, and must itself fit in host memory.
constexpr int kMaxDataLog2 = 42;

uint64_t sized(uint128_t size, std::string_view what, int limit_log2 = kMaxSpanLog2) {
  require(size <= uint64_t{1} << limit_log2, "the size of the ", what,
          " overflows: the limit is 2^", limit_log2, " bytes");
  return static_cast<uint64_t>(size);
}

// A side's extents and element size, which tell the signal from the spectrum.
Side shape_of(const Workload& workload, bool is_spectrum) {
  Side side{.extents = is_spectrum ? workload.lengths : workload.extents,
            .element_bytes = workload.storage->bytes};
  if (workload.op->real_signal && is_spectrum) {
    side.extents[workload.rank - 1] = side.extents[workload.rank - 1] / 2 + 1;
  } else if (workload.op->real_signal) {
    side.element_bytes /= 2;
  }
  return side;
}

Side lay_out(const Workload& workload, Side side, const Strides& strides, std::string_view name) {
  const Extents row_major{side.extents[1], 1};
  side.strides = strides.axes.value_or(row_major);
  side.inner_stride = workload.inner_batch > 1 ? strides.inner : 0;
  require(side.strides[0] != 0 && side.strides[1] != 0, "an ", name, " stride is 0");
  require(workload.inner_batch == 1 || side.inner_stride != 0, "the inner batch's ", name,
          " stride is 0");

  const auto reach = [&](uint64_t count, uint64_t stride) {
    return sized(uint128_t{count - 1} * stride, name);
  };
  const uint64_t span = 1 + reach(side.extents[0], side.strides[0]) +
                        reach(side.extents[1], side.strides[1]) +
                        reach(workload.inner_batch, side.inner_stride);
  side.batch_stride = strides.batch != 0 ? strides.batch : span;
  if (workload.batch > 1 || kind_of(workload) == PlanKind::kDirect) {
    require(side.batch_stride >= span, "the ", name, " batch stride ", side.batch_stride,
            " is below the span of one transform, ", span);
  }
  side.bytes =
      sized(uint128_t{span + reach(workload.batch, side.batch_stride)} * side.element_bytes, name);
  side.packed = workload.inner_batch == 1 && side.strides == row_major &&
                side.batch_stride == side.extents[0] * side.extents[1];
  return side;
}

// A stride that is never taken does not count.
bool have_same_addresses(const Side& a, const Side& b, uint64_t batch) {
  return a.extents == b.extents && a.element_bytes == b.element_bytes &&
         (a.extents[0] == 1 || a.strides[0] == b.strides[0]) &&
         (a.extents[1] == 1 || a.strides[1] == b.strides[1]) && a.inner_stride == b.inner_stride &&
         (batch == 1 || a.batch_stride == b.batch_stride);
}

// Strides may overlap, so the sides' sizes do not bound the number of points.
void check_total(const Workload& workload) {
  const auto total = [&](std::string_view what, auto... factors) {
    uint64_t bytes = workload.storage->bytes;
    ((bytes = sized(uint128_t{bytes} * factors, what, kMaxDataLog2)), ...);
  };
  total("workload", workload.lengths[0], workload.lengths[1], workload.inner_batch, workload.batch);
  total("spectra", workload.lengths[0], workload.spectra);
}

}  // namespace

void check_layout(const Descriptor& descriptor, Workload& workload) {
  const bool writes_spectrum = !workload.inverse && workload.spectra == 0;
  workload.input =
      lay_out(workload, shape_of(workload, workload.inverse), descriptor.input, "input");
  workload.output =
      lay_out(workload, shape_of(workload, writes_spectrum), descriptor.output, "output");
  check_total(workload);
  if (!workload.in_place) return;
  require(workload.input.element_bytes == workload.output.element_bytes, workload.op->name,
          " cannot work in place: one side is real and the other complex");
  require(workload.input.extents == workload.output.extents,
          "an embedding that pads or crops cannot work in place");
  require(have_same_addresses(workload.input, workload.output, workload.batch),
          "an in-place plan needs the same strides on both sides");
  workload.output = workload.input;
}

}  // namespace cubutterfly
