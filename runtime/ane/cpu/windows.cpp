#include "cpu/windows.h"

#include <cmath>

namespace ane::cpu {
namespace {

// Threads share out a convolution's outputs in steps of so many.
constexpr size_t kOutputStep = 24;

size_t parts_of(size_t total, size_t size) { return (total + size - 1) / size; }

// Where a window meets the input, along one axis, in the input's own coordinates.
struct Overlap {
  size_t begin, end;
};

// Of the `count` places from `start`, in coordinates that include the padding.
Overlap overlap_of(size_t start, size_t count, size_t before, size_t extent) {
  const auto inside = [&](size_t place) { return std::clamp(place, before, before + extent); };
  return {inside(start) - before, inside(start + count) - before};
}

// Whole rows if they fit, as many as leave the least of a last vector unused.
Sliding::Pair block_of(const Sliding& s) {
  const auto [height, width] = s.output;
  if (width > kBlockColumns) {
    return {1, parts_of(parts_of(width, parts_of(width, kBlockColumns)), kWidthStep) * kWidthStep};
  }
  const size_t most = kBlockColumns / width;
  if (height <= most) return {height, width};
  const auto cost = [&](size_t rows) {
    const auto vectors = [&](size_t count) { return parts_of(count * width, kWidthStep); };
    return height / rows * vectors(rows) + vectors(height % rows) + parts_of(height, rows);
  };
  size_t best = most;
  for (size_t rows = most; rows > most / 2; --rows) best = cost(rows) < cost(best) ? rows : best;
  return {best, width};
}

size_t span_of(const Sliding& s, size_t axis, size_t outputs) {
  return (outputs - 1) * s.stride[axis] + (s.size[axis] - 1) * s.dilation[axis] + 1;
}

}  // namespace

Convolver::Convolver(const Sliding& s, size_t outputs, size_t groups, const Matrix& weights)
    : sliding_(s),
      groups_(groups),
      group_inputs_(s.channels / groups),
      group_outputs_(outputs / groups),
      is_pointwise_(s.size == Sliding::Pair{1, 1} && s.stride == s.size && s.input == s.output &&
                    s.before == Sliding::Pair{0, 0}),
      block_(block_of(s)),
      phases_(std::min(s.stride[1], span_of(s, 1, 1))),
      staged_rows_(span_of(s, 0, block_[0])),
      staged_columns_(parts_of(span_of(s, 1, block_[1]), s.stride[1])),
      multiply_(largest_product(weights)) {
  for (size_t channel = 0; channel < group_inputs_ && !is_pointwise_; ++channel) {
    for (size_t i = 0; i < s.size[0]; ++i) {
      for (size_t j = 0; j < s.size[1]; ++j) {
        const size_t row = channel * staged_rows_ + i * s.dilation[0], column = j * s.dilation[1];
        taps_.push_back((row * phases_ + column % s.stride[1]) * staged_columns_ +
                        column / s.stride[1]);
      }
    }
  }
}

Gemm Convolver::largest_product(const Matrix& weights) const {
  static constexpr Patches kAny{};
  const size_t plane = sliding_.output[0] * sliding_.output[1];
  return {.m = group_outputs_,
          .n = is_pointwise_ ? plane : block_[0] * block_[1],
          .k = group_inputs_ * sliding_.size[0] * sliding_.size[1],
          .a = weights,
          .b = {nullptr, Stored::kFp16, plane},
          .addend = {nullptr, 1, 0},
          .c_stride = plane,
          .patches = is_pointwise_ ? nullptr : &kAny};
}

size_t Convolver::scratch_bytes() const {
  if (is_pointwise_) return multiply_.scratch_bytes();
  const size_t image = group_inputs_ * staged_rows_ * phases_ * staged_columns_ + kWidthStep;
  return multiply_.scratch_bytes() + (image + staged_columns_ * sliding_.stride[1]) * sizeof(float);
}

void Convolver::stage(const Half* x, const Block& block, float* image, float* line) const {
  const Sliding& s = sliding_;
  const size_t top = block.row * s.stride[0], left = block.column * s.stride[1];
  const size_t stride = s.stride[1], pitch = phases_ * staged_columns_;
  const auto rows = overlap_of(top, span_of(s, 0, block.rows), s.before[0], s.input[0]);
  const auto columns = overlap_of(left, span_of(s, 1, block.columns), s.before[1], s.input[1]);
  const size_t height = rows.end - rows.begin, width = columns.end - columns.begin;
  const size_t plane = staged_rows_ * pitch;
  std::fill_n(image, group_inputs_ * plane + kWidthStep, 0.0f);
  if (height == 0 || width == 0) return;

  const size_t indent = columns.begin + s.before[1] - left;
  std::fill_n(line, staged_columns_ * stride, 0.0f);
  for (size_t channel = 0; channel < group_inputs_; ++channel) {
    const Half* const in = x + (channel * s.input[0] + rows.begin) * s.input[1] + columns.begin;
    float* out = image + channel * plane + (rows.begin + s.before[0] - top) * pitch;
    if (stride == 1) {
      multiply_.kernels.widen_block({in, Stored::kFp16, s.input[1]}, height, width, out + indent,
                                    pitch);
      continue;
    }
    for (size_t row = 0; row < height; ++row) {
      multiply_.kernels.widen(in + row * s.input[1], line + indent, width);
      for (size_t phase = 0; phase < phases_; ++phase, out += staged_columns_) {
        for (size_t at = 0; at < staged_columns_; ++at) out[at] = line[at * stride + phase];
      }
    }
  }
}

void Convolver::run(const Half* x, const Matrix& weights, const Half* bias, Half* y,
                    const Workers& workers) const {
  const Sliding& s = sliding_;
  const Gemm largest = largest_product(weights);
  const size_t images = s.batch * groups_, image_size = group_inputs_ * s.input[0] * s.input[1];
  const auto product_of = [&](size_t image) {
    const size_t first_output = image % groups_ * group_outputs_;
    Gemm product = largest;
    product.a = weights.from(first_output, 0);
    product.b.data = x + image * image_size;
    product.addend.data = bias ? bias + first_output : nullptr;
    product.c = y + image * group_outputs_ * product.c_stride;
    return product;
  };
  if (is_pointwise_) return multiply_.run(images, product_of, workers);

  const size_t across = parts_of(s.output[1], block_[1]);
  const size_t blocks = parts_of(s.output[0], block_[0]) * across;
  const size_t steps = parts_of(group_outputs_, kOutputStep);
  const double work =
      double(images * blocks) * double(largest.m + 8) * double(largest.n * largest.k) / 8;
  in_parallel(
      multiply_.callers(workers.threads), images * blocks * steps, 1, work, [&](Share share) {
        float* const scratch = workers.scratch_of(share.thread);
        float* const line = scratch + multiply_.scratch_bytes() / sizeof(float);
        float* const image = line + staged_columns_ * s.stride[1];
        for (size_t item = share.begin / steps; item * steps < share.end; ++item) {
          const size_t first = (std::max(share.begin, item * steps) - item * steps) * kOutputStep;
          const size_t last = std::min(group_outputs_, (share.end - item * steps) * kOutputStep);
          const size_t row = item % blocks / across * block_[0], column = item % across * block_[1];
          const Block block{row, std::min(block_[0], s.output[0] - row), column,
                            std::min(block_[1], s.output[1] - column)};
          stage(x + item / blocks * image_size, block, image, line);
          const Patches patches{image, taps_.data(), block.columns,
                                s.stride[0] * phases_ * staged_columns_};
          Gemm product = product_of(item / blocks)
                             .part(first, last - first, row * s.output[1] + column,
                                   block.rows * block.columns);
          product.patches = &patches;
          multiply_(product, scratch);
        }
      });
}

// Each output row first reduces the input rows of its window, and then slides along the result.
void Pooler::run(const Half* x, Half* y, const Workers& workers) const {
  const Sliding& s = sliding_;
  const size_t rows = s.batch * s.channels * s.output[0];
  const double work = double(rows) * double(s.input[1] * s.size[0] + s.output[1] * s.size[1]);
  in_parallel(workers.threads, rows, 1, work, [&](Share share) {
    float* const reduced = workers.scratch_of(share.thread);
    float* const results = reduced + s.input[1];
    for (size_t row = share.begin; row < share.end; ++row) {
      const auto down =
          overlap_of(row % s.output[0] * s.stride[0], s.size[0], s.before[0], s.input[0]);
      const Half* const in = x + (row / s.output[0] * s.input[0] + down.begin) * s.input[1];
      kernels_.reduce_rows(in, down.end - down.begin, s.input[1], is_mean_, reduced);
      for (size_t column = 0; column < s.output[1]; ++column) {
        const auto [begin, end] =
            overlap_of(column * s.stride[1], s.size[1], s.before[1], s.input[1]);
        float sum = 0, largest = -INFINITY;
        bool has_nan = false;
        for (size_t at = begin; at < end; ++at) {
          sum += reduced[at];
          largest = std::max(largest, reduced[at]);
          has_nan |= std::isnan(reduced[at]);
        }
        results[column] = is_mean_  ? sum / float((down.end - down.begin) * (end - begin))
                          : has_nan ? sum
                                    : largest;
      }
      kernels_.narrow(results, y + row * s.output[1], s.output[1]);
    }
  });
}

}  // namespace ane::cpu
