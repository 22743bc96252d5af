#include "graph/constant.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "diagnostics.h"

namespace ane {
namespace {

// A mask of the largest tensor.
constexpr size_t kMaxWeightBytes = kMaxElements * sizeof(Half);

// Packed weights have no alignment.
template <class Number>
Number read_unaligned(const std::byte* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

Half checked_half(double value) {
  const Half bits = to_half(float(std::clamp<double>(value, -1e6, 1e6)));
  if (std::isfinite(value) && std::isinf(to_float(bits))) {
    throw Error(LIBANE_ERR_INVALID_ARG, "a constant is past 65504, the range of fp16; scale it");
  }
  return bits;
}

std::byte* gather_axes(const Walk& walk, size_t axis, size_t size, const std::byte* in,
                       std::byte* out) {
  if (axis == walk.extents.size()) return std::copy_n(in, size, out);
  if (axis + 1 == walk.extents.size() && walk.strides[axis] == 1)
    return std::copy_n(in, size * walk.extents[axis], out);
  for (size_t index = 0; index < walk.extents[axis]; ++index)
    out = gather_axes(walk, axis + 1, size, in + index * walk.strides[axis] * size, out);
  return out;
}

}  // namespace

void Bytes::check_size(size_t size) {
  if (size <= kMaxWeightBytes) return;
  throw Error(LIBANE_ERR_INVALID_ARG, size, " bytes of weights is past the limit of ",
              kMaxWeightBytes);
}

Bytes Bytes::copy_of(const void* data, size_t size) {
  if (data == nullptr || size == 0) return {};
  check_size(size);
  const auto* first = static_cast<const std::byte*>(data);
  return Bytes(std::vector(first, first + size));
}

Bytes Bytes::part(size_t offset, size_t size) const {
  Bytes shared;
  shared.data_ = {data_, data() + offset};
  shared.size_ = size;
  return shared;
}

Constant Constant::filled(size_t count, double value) {
  return {Element::kFp16, Bytes(std::vector(count, checked_half(value)))};
}

Constant Constant::quantised(std::span<const Half> values, size_t rows) {
  const size_t length = values.size() / rows;
  std::vector<int8_t> integers(values.size());
  std::vector<float> scales(rows);
  for (size_t row = 0; row < rows; ++row) {
    const auto line = values.subspan(row * length, length);
    // Without their signs, the bits of fp16 numbers are in the order of their values.
    Half largest = 0;
    for (Half bits : line) largest = std::max<Half>(largest, bits & 0x7fff);
    if (!std::isfinite(to_float(largest))) {
      throw Error(LIBANE_ERR_INVALID_ARG, "row ", row, " is not finite, so it has no int8 form");
    }
    // The ANE holds scales in fp16. Rounding up keeps the row within 127, and 127 steps must still
    // be finite in fp16.
    Half scale = to_half(to_float(largest) / 127);
    if (to_float(scale) * 127 < to_float(largest)) ++scale;
    if (to_float(scale) * 127 > kLargestHalf) --scale;
    scales[row] = to_float(scale);
    const float inverse = scale == 0 ? 0 : 1 / scales[row];
    for (size_t at = 0; at < length; ++at) {
      const float steps = to_float(line[at]) * inverse;
      integers[row * length + at] = int8_t(steps + std::copysign(0.5f, steps));
    }
  }
  return {Element::kInt8, Bytes(std::move(integers)), Bytes(std::move(scales))};
}

std::span<const float> Constant::row_scales() const {
  return {reinterpret_cast<const float*>(scales.data()), scales.size() / sizeof(float)};
}

std::span<const Half> Constant::halves() const {
  return {reinterpret_cast<const Half*>(bytes.data()), count()};
}

double Constant::at(size_t index) const {
  const std::byte* const place = bytes.data() + index * size_of(element);
  switch (element) {
    case Element::kFp16:
      return to_float(read_unaligned<Half>(place));
    case Element::kFp32:
      return read_unaligned<float>(place);
    case Element::kInt32:
      return read_unaligned<int32_t>(place);
    case Element::kInt8:
      break;
  }
  const double scale = is_quantised() ? row_scales()[index / (count() / row_scales().size())] : 1;
  return scale * read_unaligned<int8_t>(place);
}

std::vector<float> Constant::floats() const {
  std::vector<float> values(count());
  for (size_t index = 0; index < values.size(); ++index) values[index] = float(at(index));
  return values;
}

Constant Constant::as_halves() const {
  if (element == Element::kFp16) return *this;
  std::vector<Half> values(count());
  for (size_t index = 0; index < values.size(); ++index) values[index] = checked_half(at(index));
  return {Element::kFp16, Bytes(std::move(values))};
}

Constant Constant::gathered(const Walk& walk) const {
  const size_t size = size_of(element), total = elements(walk.extents) * size;
  if (walk.strides == strides_of(walk.extents))
    return {element, bytes.part(walk.offset * size, total)};
  std::vector<std::byte> copy(total);
  gather_axes(walk, 0, size, bytes.data() + walk.offset * size, copy.data());
  return {element, Bytes(std::move(copy))};
}

}  // namespace ane
