// The MIL of matrix products and convolutions.
#include "cpu/rearrange.h"
#include "diagnostics.h"
#include "mil/ranges.h"

namespace ane::mil {
namespace {

// Past this many pieces, a kernel that is too large for the chip is better left to the CPU.
constexpr size_t kMaxKernelPieces = 256;

// `conv` takes no bias (R15).
Value conv(Fragment& mil, Value x, Value weights, const Window& window, size_t groups,
           const Shape& out) {
  const auto& [size, stride, dilation, before, after] = window;
  const bool is_padded = before != Pair{} || after != Pair{};
  return mil.emit("conv",
                  {{"x", x},
                   {"weight", weights},
                   {"strides", mil.integers({stride[0], stride[1]})},
                   {"pad_type", mil.text(is_padded || groups > 1 ? "custom" : "valid")},
                   {"pad", mil.integers({before[0], after[0], before[1], after[1]})},
                   {"dilations", mil.integers({dilation[0], dilation[1]})},
                   {"groups", mil.integer(groups)}},
                  out, 2.0 * double(elements(out)) * double(elements(mil.dims(weights), 1, 4)));
}

constexpr Window kOneTap{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};

Value plus_addend(Fragment& mil, Value product, const Shape& dims) {
  return mil.apply("add", {{"x", product}, {"y", mil.input(2, dims)}});
}

// Constant weights times columns. A 1 x 1 `conv` is reported to be faster than `matmul`.
Value as_convolution(Fragment& mil, const Product& product) {
  const Primitive& primitive = mil.primitive();
  const auto as_channels = [](const Shape& shape) {
    return Shape{1, shape.end()[-2], 1, shape.back()};
  };
  const Shape in = as_channels(primitive.inputs[1].shape), out = as_channels(primitive.shape);
  Constant weights = *mil.constant(0);
  if (product.transpose_a)
    weights.bytes = Bytes(cpu::transposed(weights.halves().data(), in[1], out[1]));
  const Value result = convolve_in_range(mil, mil.input(1, in), &weights, {1}, [&](Value x) {
    return conv(mil, x, mil.blob({out[1], in[1], 1, 1}, weights), kOneTap, 1, out);
  });
  if (primitive.inputs.size() < 3) return result;
  return plus_addend(mil, result, as_channels(primitive.inputs[2].shape));
}

// `matmul` takes four axes, so the first two of five become one.
Value operand(Fragment& mil, size_t index) {
  const Shape &own = mil.primitive().inputs[index].shape, &out = mil.primitive().shape;
  if (index < 2 && mil.constant(index) && elements(own, 0, own.size() - 2) == 1)
    return mil.input(index, {own.end()[-2], own.back()});
  if (own.size() < 5) return mil.input(index, device_dims(own));
  const size_t merged = own[0] * own[1];
  if (merged == 1 || merged == out[0] * out[1])
    return mil.input(index, {merged, own[2], own[3], own[4]});
  const Value full = mil.tile(mil.input(index, own), {out[0], out[1], own[2], own[3], own[4]});
  return mil.reshape(full, {out[0] * out[1], own[2], own[3], own[4]});
}

// Some of the taps of constant weights [O, C, height, width], whose rows keep their scales.
Value some_taps(Fragment& mil, const Walk& walk, Shape dims) {
  Constant taps = mil.constant(1)->gathered(walk);
  taps.scales = mil.constant(1)->scales;
  return mil.blob(std::move(dims), taps);
}

// Windows that tile the input, as in a vision transformer's stem, become channels.
Value conv_by_patches(Fragment& mil, Value x) {
  const Shape &taps = mil.primitive().inputs[1].shape, &out = mil.primitive().shape;
  const size_t side = taps[2], depth = elements(taps, 1, 4);
  x = mil.slice(x, Shape(4, 0), {out[0], taps[1], out[2] * side, out[3] * side}, Shape(4, 1));
  x = mil.emit("space_to_depth", {{"x", x}, {"block_size", mil.integer(side)}},
               {out[0], depth, out[2], out[3]});
  const Walk channels_last{{taps[0], side, side, taps[1]}, {depth, side, 1, side * side}};
  return conv(mil, x, some_taps(mil, channels_last, {taps[0], depth, 1, 1}), kOneTap, 1, out);
}

// The sum of the convolutions by each block of a kernel that is too large.
Value conv_by_blocks(Fragment& mil, Value x, const Convolution& convolution, Pair block) {
  const Shape &taps = mil.primitive().inputs[1].shape, &out = mil.primitive().shape;
  const auto& [size, stride, dilation, before, after] = convolution.window;
  std::optional<Value> sum;
  for (size_t row = 0; row < size[0]; row += block[0]) {
    for (size_t column = 0; column < size[1]; column += block[1]) {
      const Pair part{std::min(block[0], size[0] - row), std::min(block[1], size[1] - column)};
      Shape reach = mil.dims(x);
      for (size_t side = 0; side < 2; ++side)
        reach[2 + side] =
            (out[2 + side] - 1) * stride[side] + (part[side] - 1) * dilation[side] + 1;
      const Shape dims{taps[0], taps[1], part[0], part[1]};
      const Value term = conv(
          mil, mil.slice(x, {0, 0, row * dilation[0], column * dilation[1]}, reach, Shape(4, 1)),
          some_taps(mil, {dims, strides_of(taps), row * size[1] + column}, dims),
          {part, stride, dilation, {}, {}}, convolution.groups, out);
      sum = sum ? mil.apply("add", {{"x", *sum}, {"y", term}}) : term;
    }
  }
  return *sum;
}

Value conv_within_limits(Fragment& mil, Value x, Convolution convolution) {
  const constraints::Chip& chip = mil.chip();
  const Shape& taps = mil.primitive().inputs[1].shape;
  auto& [size, stride, dilation, before, after] = convolution.window;
  const Pair most{size_t(chip.max_kernel_height), size_t(chip.max_kernel_width)};
  const bool fits = size[0] <= most[0] && size[1] <= most[1];
  if (!fits || std::max({before[0], before[1], after[0], after[1]}) > size_t(chip.max_padding)) {
    x = mil.pad(x, before, after);
    before = after = {};
  }
  if (fits) {
    return conv(mil, x, mil.input(1, taps), convolution.window, convolution.groups,
                mil.primitive().shape);
  }
  const size_t pieces = ((size[0] - 1) / most[0] + 1) * ((size[1] - 1) / most[1] + 1);
  if (!mil.constant(1) || pieces > kMaxKernelPieces) {
    throw Inexpressible(cat("its kernel is ", size[0], " x ", size[1],
                            ", past the chip's limit of ", most[0], " x ", most[1]));
  }
  const bool tiles = size[0] == size[1] && stride == size && dilation == Pair{1, 1} &&
                     convolution.groups == 1 &&
                     elements(taps, 1, 4) <= size_t(chip.max_contraction);
  return tiles ? conv_by_patches(mil, x) : conv_by_blocks(mil, x, convolution, most);
}

void check_depth(const Fragment& mil, size_t depth) {
  if (depth <= size_t(mil.chip().max_contraction)) return;
  throw Inexpressible(
      cat("it sums ", depth, " terms, past the chip's limit of ", mil.chip().max_contraction));
}

}  // namespace

Value lower(Fragment& mil, const Product& product) {
  const Primitive& primitive = mil.primitive();
  const size_t depth = primitive.inputs[0].shape.end()[-1 - product.transpose_a];
  check_depth(mil, depth);
  const bool is_one_matrix = elements(primitive.shape, 0, primitive.shape.size() - 2) == 1;
  if (mil.constant(0) && !product.transpose_b && is_one_matrix) return as_convolution(mil, product);

  Shape out = device_dims(primitive.shape);
  if (out.size() == 5) out = {out[0] * out[1], out[2], out[3], out[4]};
  const Factor a{operand(mil, 0), mil.constant(0), !product.transpose_a};
  const Factor b{operand(mil, 1), mil.constant(1), product.transpose_b};
  const auto multiply = [&](Value x, Value y) {
    return mil.emit("matmul",
                    {{"x", x},
                     {"y", y},
                     {"transpose_x", mil.flag(product.transpose_a)},
                     {"transpose_y", mil.flag(product.transpose_b)}},
                    out, 2.0 * double(elements(out)) * double(depth));
  };
  const Value result =
      product.is_bounded ? multiply(a.value, b.value) : multiply_in_range(mil, a, b, multiply);
  if (primitive.inputs.size() < 3) return result;
  return mil.apply("add", {{"x", result}, {"y", operand(mil, 2)}});
}

Value lower(Fragment& mil, const Convolution& convolution) {
  const std::vector<Tensor>& inputs = mil.primitive().inputs;
  check_depth(mil, inputs[1].shape[1]);
  const Pair dilation = convolution.window.dilation;
  if (std::max(dilation[0], dilation[1]) > size_t(mil.chip().max_dilation))
    throw Inexpressible(cat("its dilation is past the chip's limit of ", mil.chip().max_dilation));
  if (!mil.constant(1) && inputs[0].shape[0] > 1)
    throw Inexpressible("with a batch, the ANE's compiler takes only constant weights");
  const Value result =
      convolve_in_range(mil, mil.input(0, inputs[0].shape), mil.constant(1), {1, 2, 3},
                        [&](Value x) { return conv_within_limits(mil, x, convolution); });
  return inputs.size() < 3 ? result : plus_addend(mil, result, inputs[2].shape);
}

}  // namespace ane::mil
