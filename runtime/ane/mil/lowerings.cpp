// The MIL of the kinds of op that have no formula.
#include <algorithm>
#include <cmath>

#include "cpu/rearrange.h"
#include "diagnostics.h"
#include "graph/segments.h"
#include "mil/fragment.h"

namespace ane::mil {
namespace {

constexpr size_t kMaxSegments = 1024;
constexpr size_t kMaxScoresAHead = size_t{1} << 26;

// An upper bound on each score: the lowest there is where the query must not see the key.
Value causal_ceiling(Fragment& mil, size_t queries, size_t keys) {
  std::vector<Half> ceiling(queries * keys, to_half(-kLargestHalf));
  for (size_t query = 0; query < queries; ++query) {
    std::fill_n(&ceiling[query * keys], query + 1 + keys - queries, to_half(kLargestHalf));
  }
  return mil.blob({1, 1, queries, keys}, std::move(ceiling));
}

// Measured from its point nearest zero, a line keeps small results accurate.
Value line(Fragment& mil, Value x, const Segment& segment) {
  const double anchor = to_float(to_half(float(std::clamp(0.0, segment.begin, segment.end))));
  const Value run = mil.apply("sub", {{"x", x}, {"y", mil.scalar(anchor)}});
  const Value rise = mil.apply("mul", {{"x", run}, {"y", mil.scalar(segment.slope)}});
  const Value height = mil.scalar(segment.intercept + segment.slope * anchor);
  return mil.apply("add", {{"x", rise}, {"y", height}});
}

}  // namespace

// A 1 x 1 `conv` is reported to be faster than `matmul`. It takes no bias (R15).
Value lower_contraction(Fragment& mil, const Node& node) {
  const size_t in = node.shapes[0].channels, out = node.output.channels;
  const Value product = mil.emit(
      "conv",
      {{"x", mil.input(0)},
       {"weight", mil.blob({out, in, 1, 1}, cpu::transposed(node.halves(0).data(), in, out))},
       {"strides", mil.integers({1, 1})},
       {"pad_type", mil.text("valid")},
       {"pad", mil.integers({0, 0, 0, 0})},
       {"dilations", mil.integers({1, 1})},
       {"groups", mil.integer(1)}},
      device_dims(node.output));
  if (node.op().weights.size() == 1) return product;
  return mil.apply("add", {{"x", product}, {"y", mil.weight(1)}});
}

// The ANE's own attention op ignores its mask (R19).
Value lower_attention(Fragment& mil, const Node& node) {
  const size_t heads = size_t(node.scalar(0)), depth = node.output.channels / heads;
  const size_t queries = node.shapes[0].seq, keys = node.shapes[1].seq;
  if (queries * keys > kMaxScoresAHead) {
    throw Inexpressible(cat("a head has ", queries * keys, " scores, past the limit of ",
                            kMaxScoresAHead, " for MIL"));
  }
  const auto by_head = [&](size_t input) {
    return mil.reshape(mil.unpadded_input(input), {1, heads, depth, node.shapes[input].seq});
  };
  const auto matmul = [&](Value x, bool transpose_x, Value y, bool transpose_y, Dims dims) {
    return mil.emit("matmul",
                    {{"x", x},
                     {"y", y},
                     {"transpose_x", mil.flag(transpose_x)},
                     {"transpose_y", mil.flag(transpose_y)}},
                    std::move(dims));
  };
  // Scaling first keeps the products in range.
  const Value q =
      mil.apply("mul", {{"x", by_head(0)}, {"y", mil.scalar(1 / std::sqrt(double(depth)))}});
  Value scores = matmul(q, true, by_head(1), false, {1, heads, queries, keys});
  if (node.scalar(1) != 0) {
    scores = mil.apply("minimum", {{"x", scores}, {"y", causal_ceiling(mil, queries, keys)}});
  }
  const Value shares = mil.apply("softmax", {{"x", scores}, {"axis", mil.integer(3)}});
  return mil.padded_output(matmul(by_head(2), false, shares, true, {1, heads, depth, queries}));
}

Value lower_piecewise(Fragment& mil, const Node& node) {
  if (node.sample_count() - 1 > kMaxSegments) {
    throw Inexpressible(cat("it has ", node.sample_count() - 1, " segments, past the limit of ",
                            kMaxSegments, " for MIL"));
  }
  const std::vector<Segment> segments = segments_of(node);
  const Value x = mil.input(0);
  Value result = line(mil, x, segments[0]);
  for (const Segment& segment : std::span(segments).subspan(1)) {
    const Value before = mil.compare("less", {{"x", x}, {"y", mil.scalar(segment.begin)}});
    result = mil.apply("select", {{"cond", before}, {"a", result}, {"b", line(mil, x, segment)}});
  }
  return result;
}

Value lower_layout(Fragment& mil, const Node& node) {
  const auto [extents, keep, order] = node.op().view(node);
  const bool reorders = !std::ranges::is_sorted(order);
  Value value = mil.unpadded_input(0);
  if (reorders || keep != extents) {
    value = mil.reshape(value, {1, extents[0], extents[1], extents[2]});
    value = mil.crop(value, {1, keep[0], keep[1], keep[2]});
  }
  if (reorders) {
    const Value perm = mil.integers({0, order[0] + 1, order[1] + 1, order[2] + 1});
    value = mil.emit("transpose", {{"x", value}, {"perm", perm}},
                     {1, keep[order[0]], keep[order[1]], keep[order[2]]});
  }
  return mil.padded_output(value);
}

// The compiler can reject `concat` (R10), so each input is padded with zeros to the full height.
Value lower_concatenation(Fragment& mil, const Node& node) {
  const Dims dims = device_dims(node.output);
  const Value upper = mil.pad(mil.input(0), {0, 0, 0, 0}, dims);
  const Value lower = mil.pad(mil.input(1), {0, node.shapes[0].channels, 0, 0}, dims);
  return mil.apply("add", {{"x", upper}, {"y", lower}});
}

}  // namespace ane::mil
