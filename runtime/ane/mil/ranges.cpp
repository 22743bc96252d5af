// The device's products have three traps:
// - a sum becomes infinite at half of fp16's range, so one operand is halved;
// - beside int8 weights, the other operand must stay below 4096, so a larger vector is shrunk;
// - `matmul` takes subnormal operands and results as 0, so a vector with room is magnified.
// A vector is a run of elements that one sum takes, such as a token's row. Each has its own gain.
#include "mil/ranges.h"

#include <cmath>

namespace ane::mil {
namespace {

constexpr double kHalved = 0.5, kShrunk = 1.0 / 16;
static_assert(kLargestHalf * kHalved < constraints::kProductCeiling &&
              kLargestHalf * kShrunk < constraints::kSliceLimit);
// A vector takes the largest of these gains that is sure to keep its sums below kLargestSum.
constexpr double kMagnifications[] = {16, 256}, kLargestSum = 30720;
static_assert(kLargestSum < constraints::kProductCeiling);
// The most that a vector's peak may become. The first of two computed factors to be magnified
// leaves room for the second.
constexpr double kLargestPeak = 2048, kLargestFirstPeak = 16;
static_assert(kLargestPeak < constraints::kSliceLimit);
// Weights are magnified as a whole, if their peak is below this.
constexpr double kSmallWeights = 0x1p-6, kMostWeightGain = 128;
static_assert(kMagnifications[1] * kMostWeightGain < kLargestHalf);

Value scaled_by(Fragment& mil, Value x, Value gain) {
  return mil.apply("mul", {{"x", x}, {"y", gain}});
}

Value unscaled_by(Fragment& mil, Value x, Value gain) {
  return mil.apply("real_div", {{"x", x}, {"y", gain}});
}

Value if_below(Fragment& mil, Value size, double limit, double gain, Value otherwise) {
  const Value holds = mil.compare("less", {{"x", size}, {"y", mil.scalar(limit)}});
  return mil.apply("select", {{"cond", holds}, {"a", mil.scalar(gain)}, {"b", otherwise}});
}

Value peaks_of(Fragment& mil, Value x, const Shape& summed) {
  return mil.reduce("reduce_max", mil.apply("abs", {{"x", x}}), summed);
}

size_t summed_axis(const Fragment& mil, const Factor& factor) {
  return mil.dims(factor.value).size() - (factor.sums_last_axis ? 1 : 2);
}

// The gains of a's vectors lie along the result's rows, and those of b's along its columns.
Value along_result(Fragment& mil, Value gains, const Factor& factor, bool is_a) {
  Shape dims = mil.dims(gains);
  if (factor.sums_last_axis != is_a) std::swap(dims.end()[-1], dims.end()[-2]);
  return mil.reshape(gains, dims);
}

struct WeightSizes {
  double peak = 0;
  double largest_sum = 0;  // of the magnitudes in one vector
};

WeightSizes sizes_of(const Constant& weights, const Shape& dims, bool sums_last_axis) {
  const size_t rows = dims.end()[-2], columns = dims.back(), count = weights.count();
  WeightSizes sizes;
  for (size_t at = 0; at < count;) {
    std::vector<double> sums(sums_last_axis ? rows : columns);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        const double magnitude = std::abs(weights.at(at++));
        sizes.peak = std::max(sizes.peak, magnitude);
        sums[sums_last_axis ? row : column] += magnitude;
      }
    }
    sizes.largest_sum = std::max(sizes.largest_sum, std::ranges::max(sums));
  }
  return sizes;
}

// The gains of x's vectors, where the other factor is computed too.
Value gains_beside(Fragment& mil, const Factor& x, const Factor& other, double usual,
                   double largest_peak) {
  // Sizes are means, since their sums could pass fp16's range.
  const size_t summed = summed_axis(mil, other);
  const double limit = kLargestSum / double(mil.dims(other.value)[summed]);
  const Value means = mil.reduce("reduce_mean", mil.apply("abs", {{"x", other.value}}), {summed});
  const Value largest =
      mil.reduce("reduce_max", means, {other.sums_last_axis ? summed - 1 : summed + 1});
  // With this floor, one comparison tests both the peak and the sums.
  const Value size =
      mil.apply("maximum", {{"x", largest}, {"y", mil.scalar(limit / largest_peak)}});
  const Value bound = scaled_by(mil, peaks_of(mil, x.value, {summed_axis(mil, x)}), size);
  Value gains = mil.scalar(usual);
  for (double gain : kMagnifications) gains = if_below(mil, bound, limit / gain, gain, gains);
  return gains;
}

Value multiply_by_weights(Fragment& mil, const Factor& x, const Factor& weights, bool x_is_a,
                          const std::function<Value(Value, Value)>& multiply) {
  const auto [peak, largest_sum] =
      sizes_of(*weights.constant, mil.dims(weights.value), weights.sums_last_axis);
  double weight_gain = 1;
  while (peak > 0 && peak * weight_gain < kSmallWeights && weight_gain < kMostWeightGain)
    weight_gain *= 2;
  const double sum = largest_sum * weight_gain;

  // A vector that is too large for magnified or int8 weights makes up for them.
  double large = kLargestHalf, shrunk = kHalved / weight_gain;
  if (weight_gain > 1) large = std::min(large, kLargestHalf / sum);
  if (weights.constant->is_quantised()) {
    large = std::min(large, constraints::kSliceLimit / kHalved);
    shrunk = std::min(shrunk, kShrunk);
  }
  const Value peaks = peaks_of(mil, x.value, {summed_axis(mil, x)});
  Value gains = mil.scalar(kHalved);
  if (large < kLargestHalf) gains = if_below(mil, peaks, large, kHalved, mil.scalar(shrunk));
  for (double gain : kMagnifications)
    gains = if_below(mil, peaks, std::min(kLargestPeak, kLargestSum / sum) / gain, gain, gains);

  const Value scaled = scaled_by(mil, x.value, gains);
  Value held = weights.value, divisors = along_result(mil, gains, x, x_is_a);
  if (weight_gain > 1) {
    held = scaled_by(mil, held, mil.scalar(weight_gain));
    divisors = scaled_by(mil, divisors, mil.scalar(weight_gain));
  }
  return unscaled_by(mil, x_is_a ? multiply(scaled, held) : multiply(held, scaled), divisors);
}

}  // namespace

Value convolve_in_range(Fragment& mil, Value x, const Constant* weights, const Shape& summed,
                        const std::function<Value(Value)>& multiply) {
  if (!weights || !weights->is_quantised()) {
    const Value product = multiply(scaled_by(mil, x, mil.scalar(kHalved)));
    return scaled_by(mil, product, mil.scalar(1 / kHalved));
  }
  const Value gains = if_below(mil, peaks_of(mil, x, summed), constraints::kSliceLimit / kHalved,
                               kHalved, mil.scalar(kShrunk));
  return unscaled_by(mil, multiply(scaled_by(mil, x, gains)), gains);
}

Value multiply_in_range(Fragment& mil, const Factor& a, const Factor& b,
                        const std::function<Value(Value, Value)>& multiply) {
  if (a.constant) return multiply_by_weights(mil, b, a, false, multiply);
  if (b.constant) return multiply_by_weights(mil, a, b, true, multiply);
  const Value b_gains = gains_beside(mil, b, a, 1, kLargestFirstPeak);
  const Factor scaled_b{scaled_by(mil, b.value, b_gains), nullptr, b.sums_last_axis};
  const Value a_gains = gains_beside(mil, a, scaled_b, kHalved, kLargestPeak);
  const Value product = multiply(scaled_by(mil, a.value, a_gains), scaled_b.value);
  return unscaled_by(mil, unscaled_by(mil, product, along_result(mil, a_gains, a, true)),
                     along_result(mil, b_gains, b, false));
}

}  // namespace ane::mil
