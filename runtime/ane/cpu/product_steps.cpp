// The steps of products, convolutions, pools and attention: each describes a primitive to a kernel.
#include "cpu/attender.h"
#include "cpu/steps.h"
#include "cpu/windows.h"

namespace ane::cpu {
namespace {

Workers workers_of(const Context& context) {
  return {context.threads, context.scratch, context.scratch_bytes};
}

// A tensor's last two axes as a matrix, which has yet to be told where it lies.
class Operand {
 public:
  Operand(const Program& program, const Tensor& tensor, size_t stride, bool transposed)
      : id_(tensor.id), matrix_{.stride = stride, .transposed = transposed} {
    if (const auto* weights = program[id_].as<Constant>(); weights && weights->is_quantised()) {
      scales_ = weights->scales;
      matrix_.stored = Stored::kInt8;
      matrix_.scales = weights->row_scales().data();
    }
  }

  const Matrix& layout() const { return matrix_; }
  Matrix at(const Context& context, size_t offset) const {
    Matrix placed = matrix_;
    placed.data = context.integers<std::byte>(id_) + offset * bytes_of(matrix_.stored);
    return placed;
  }

 private:
  TensorId id_;
  Matrix matrix_;
  Bytes scales_;
};

// With one right-hand matrix for the whole batch, the batch is only more rows.
Primitive with_batch_as_rows(Primitive primitive) {
  const size_t rank = primitive.shape.size();
  const auto rows = [rank](const Shape& shape) { return elements(shape, 0, rank - 1); };
  std::vector<Tensor>& inputs = primitive.inputs;
  const bool addend_follows = inputs.size() < 3 || rows(inputs[2].shape) == 1 ||
                              rows(inputs[2].shape) == rows(primitive.shape);
  if (primitive.as<Product>()->transpose_a || elements(inputs[1].shape, 0, rank - 2) > 1 ||
      !addend_follows) {
    return primitive;
  }
  for (Tensor& input : inputs) input.shape = {rows(input.shape), input.shape.back()};
  primitive.shape = {rows(primitive.shape), primitive.shape.back()};
  return primitive;
}

class ProductStep : public Step {
 public:
  ProductStep(const Program& program, TensorId id, const Primitive& primitive, Product product)
      : Step(id, primitive),
        a_(program, primitive.inputs[0], primitive.inputs[0].shape.back(), product.transpose_a),
        b_(program, primitive.inputs[1], primitive.inputs[1].shape.back(), product.transpose_b),
        batch_(primitive.shape.begin(), primitive.shape.end() - 2),
        layout_{.m = primitive.shape.end()[-2],
                .n = primitive.shape.back(),
                .k = primitive.inputs[0].shape.end()[-1 - product.transpose_a],
                .a = a_.layout(),
                .b = b_.layout(),
                .c_stride = primitive.shape.back()},
        multiply_(layout_) {
    for (const Tensor& input : primitive.inputs) strides_.push_back(strides_of(input.shape));
    scratch_bytes = multiply_.scratch_bytes();
  }

  void run(const Context& context) const override {
    const auto product_at = [&](size_t index) {
      Gemm product = layout_;
      product.a = a_.at(context, offset(0, index));
      product.b = b_.at(context, offset(1, index));
      if (reads.size() > 2) {
        product.addend = {context.tensors[reads[2]] + offset(2, index), strides_[2].end()[-2],
                          strides_[2].back()};
      }
      product.c = context.tensors[writes[0]] + index * layout_.m * layout_.n;
      return product;
    };
    multiply_.run(elements(batch_), product_at, workers_of(context));
  }

 private:
  // Where an input's matrix for that member of the batch starts.
  size_t offset(size_t input, size_t index) const {
    size_t start = 0;
    for (size_t axis = batch_.size(); axis-- > 0; index /= batch_[axis])
      start += index % batch_[axis] * strides_[input][axis];
    return start;
  }

  Operand a_, b_;
  Shape batch_;
  std::vector<Shape> strides_;
  Gemm layout_;
  Multiplier multiply_;
};

Sliding sliding_of(const Primitive& primitive, const Window& window) {
  const Shape &in = primitive.inputs[0].shape, &out = primitive.shape;
  // Scratch grows with the stride, and a window that never moves may have any.
  const Pair stride{out[2] > 1 ? window.stride[0] : 1, out[3] > 1 ? window.stride[1] : 1};
  return {in[0],       in[1],  {in[2], in[3]},  {out[2], out[3]},
          window.size, stride, window.dilation, window.before};
}

class ConvolutionStep : public Step {
 public:
  ConvolutionStep(const Program& program, TensorId id, const Convolution& convolution)
      : Step(id, program[id]),
        weights_(program, program[id].inputs[1], elements(program[id].inputs[1].shape, 1, 4),
                 false),
        convolve_(sliding_of(program[id], convolution.window), program[id].shape[1],
                  convolution.groups, weights_.layout()) {
    scratch_bytes = convolve_.scratch_bytes();
  }

  void run(const Context& context) const override {
    convolve_.run(context.tensors[reads[0]], weights_.at(context, 0),
                  reads.size() > 2 ? context.tensors[reads[2]] : nullptr,
                  context.tensors[writes[0]], workers_of(context));
  }

 private:
  Operand weights_;
  Convolver convolve_;
};

class PoolStep : public Step {
 public:
  PoolStep(TensorId id, const Primitive& primitive, const Pool& pool)
      : Step(id, primitive), pool_(sliding_of(primitive, pool.window), pool.is_mean) {
    scratch_bytes = pool_.scratch_bytes();
  }

  void run(const Context& context) const override {
    pool_.run(context.tensors[reads[0]], context.tensors[writes[0]], workers_of(context));
  }

 private:
  Pooler pool_;
};

AttentionSizes attention_sizes(const Primitive& primitive, size_t later_keys) {
  const Attention& attention = *primitive.as<Attention>();
  const Shape &q = primitive.inputs[0].shape, &v = primitive.inputs[2].shape;
  AttentionSizes sizes{
      q[0], q[1], v[1], q[2], v[2], q[3], v[3], float(attention.scale), attention.causal};
  if (primitive.inputs.size() > 3)
    std::ranges::copy(strides_of(primitive.inputs[3].shape), sizes.mask_strides.begin());
  sizes.later_keys = later_keys;
  return sizes;
}

class AttentionStep : public Step {
 public:
  AttentionStep(const Program& program, TensorId id, bool reads_parts)
      : Step(id, program[id]),
        has_mask_(reads.size() > 3),
        attend_(
            attention_sizes(program[id], reads_parts ? program[reads[1]].inputs[1].shape[2] : 0)) {
    scratch_bytes = attend_.scratch_bytes();
    for (size_t index : {1, 2}) {
      const std::vector<Tensor>& parts = program[reads[index]].inputs;
      reads.push_back(reads_parts ? parts[1].id : reads[index]);
      if (reads_parts) reads[index] = parts[0].id;
    }
  }

  void run(const Context& context) const override {
    const auto input = [&](size_t index) { return context.tensors[reads[index]]; };
    const size_t later = reads.size() - 2;
    attend_.run(input(0), {input(1), input(later)}, {input(2), input(later + 1)},
                has_mask_ ? input(3) : nullptr, context.tensors[writes[0]], workers_of(context));
  }

 private:
  bool has_mask_;
  Attender attend_;
};

}  // namespace

std::unique_ptr<Step> make_product(const Program& program, TensorId id) {
  return std::make_unique<ProductStep>(program, id, with_batch_as_rows(program[id]),
                                       *program[id].as<Product>());
}

std::unique_ptr<Step> make_convolution(const Program& program, TensorId id) {
  return std::make_unique<ConvolutionStep>(program, id, *program[id].as<Convolution>());
}

std::unique_ptr<Step> make_pool(const Program& program, TensorId id) {
  return std::make_unique<PoolStep>(id, program[id], *program[id].as<Pool>());
}

std::unique_ptr<Step> make_attention(const Program& program, TensorId id, bool reads_parts) {
  return std::make_unique<AttentionStep>(program, id, reads_parts);
}

}  // namespace ane::cpu
