// The steps that run generated kernels, tables and piecewise-linear functions.
#include <map>
#include <mutex>

#include "cpu/kernels.h"
#include "cpu/rearrange.h"
#include "cpu/steps.h"
#include "cpu/threads.h"

namespace ane::cpu {
namespace {

constexpr size_t kTileElements = 4096;
// Hardware prefetchers stop at each page, and at each row of a block of columns.
constexpr size_t kLookahead = 1024;
// Threads split tensors on cache lines.
constexpr size_t kLineElements = 32;

// The op's result for every fp16 input, worked out in double precision on first use.
const Half* table_of(const OpInfo& op) {
  static std::mutex mutex;
  static auto& tables = *new std::map<const OpInfo*, std::vector<Half>>;
  const std::lock_guard lock(mutex);
  std::vector<Half>& table = tables[&op];
  if (table.empty()) {
    table.resize(1 << 16);
    for (size_t bits = 0; bits < table.size(); ++bits)
      table[bits] = to_half(float(op.value(to_float(Half(bits)))));
  }
  return table.data();
}

constexpr size_t whole_vectors(size_t count) {
  return (count + kWidthStep - 1) / kWidthStep * kWidthStep;
}

// A kernel, with a primitive's weights prepared for it.
class BoundKernel {
 public:
  BoundKernel(const Program& program, const Primitive& primitive, bool on_a_line = false)
      : tensors(primitive.inputs) {
    const KernelSet& kernels = *instruction_set().kernels;
    if (const auto* function = primitive.as<Piecewise>()) {
      kernel_ = kernels.piecewise;
      bind_segments(function->segments);
    } else {
      const Formula& formula = *primitive.as<Formula>();
      const bool is_table = formula.op->kind == Kind::kTable;
      const Kernel* formulas = on_a_line ? kernels.formulas_on_a_line : kernels.formulas;
      kernel_ = is_table ? kernels.look_up : formulas[formula.op->kernel];
      if (is_table) table_ = table_of(*formula.op);
      bind_weights(program, formula);
    }
    for (const std::vector<float>& vector : vectors_) vector_data_.push_back(vector.data());
  }

  // `block` has its tensors, output and extents set.
  void operator()(Operands& block) const {
    block.vectors = vector_data_.data();
    block.scalars = scalars_.data();
    block.table = table_;
    kernel_(block);
  }

  // The primitive's inputs, less the weights that have a value for each channel.
  std::vector<Tensor> tensors;

 private:
  void bind_weights(const Program& program, const Formula& formula) {
    scalars_ = formula.scalars;
    auto weight = tensors.begin() + ptrdiff_t(formula.op->inputs.size());
    for (const WeightField& field : formula.op->weights) {
      vectors_.emplace_back();
      if (field.extents.size() == 1) {
        vectors_.back() = program[weight->id].as<Constant>()->floats();
        weight = tensors.erase(weight);
      } else if (!field.extents.empty()) {
        ++weight;
      }
    }
  }

  void bind_segments(const std::vector<Piecewise::Segment>& segments) {
    scalars_ = {segments[0].begin, 1 / (segments[0].end - segments[0].begin),
                double(segments.size() - 1)};
    vectors_.resize(2);
    for (const auto& segment : segments) {
      vectors_[0].push_back(float(segment.slope));
      vectors_[1].push_back(float(segment.intercept));
    }
  }

  Kernel kernel_;
  const Half* table_ = nullptr;
  std::vector<double> scalars_;
  std::vector<std::vector<float>> vectors_;
  std::vector<const float*> vector_data_;
};

// Sees its tensors as [planes, channels, columns]. A kernel takes whole vectors of columns, so the
// last few of each plane are copied to scratch. If the channels are the last axes, the planes are
// transposed into columns there.
class Columns : public Step {
 public:
  Columns(const Program& program, TensorId id) : kernel_(program, program[id]) {
    const Formula& formula = *program[id].as<Formula>();
    const Shape& shape = program[id].inputs[0].shape;
    for (const Tensor& tensor : kernel_.tensors) reads.push_back(tensor.id);
    writes = {id};
    planes_ = elements(shape, 0, formula.first_axis);
    channels_ = elements(shape, formula.first_axis, formula.last_axis);
    columns_ = elements(shape, formula.last_axis, shape.size());
    results_ = formula.op->reduces ? 1 : channels_;
    if (columns_ % kWidthStep != 0)
      scratch_bytes = (reads.size() * channels_ + results_) * kWidthStep * sizeof(Half);
  }

  void run(const Context& context) const override {
    const double work = 3.0 * double(planes_ * channels_ * columns_);
    if (columns_ == 1) {
      in_parallel(context.threads, planes_, kWidthStep, work, [&](Share share) {
        for (size_t plane = share.begin; plane < share.end; plane += kWidthStep)
          run_staged(context, share.thread, plane, 0, std::min(kWidthStep, share.end - plane));
      });
      return;
    }
    const size_t padded = whole_vectors(columns_), whole = columns_ / kWidthStep * kWidthStep;
    in_parallel(context.threads, planes_ * padded, kLineElements, work, [&](Share share) {
      for (size_t at = share.begin; at < share.end;) {
        const size_t plane = at / padded, column = at % padded;
        const size_t width = std::min({kMaxColumns, whole - column, share.end - at});
        width > 0 ? run_in_place(context, plane, column, width)
                  : run_staged(context, share.thread, plane, column, columns_ - whole);
        at += std::max(width, kWidthStep);
      }
    });
  }

 private:
  void run_in_place(const Context& context, size_t plane, size_t column, size_t width) const {
    Operands block{};
    for (size_t index = 0; index < reads.size(); ++index)
      block.tensors[index] = context.tensors[reads[index]] + plane * channels_ * columns_ + column;
    block.out = context.tensors[writes[0]] + plane * results_ * columns_ + column;
    block.channels = channels_;
    block.stride = columns_;
    block.width = width;
    block.lookahead = columns_ * std::max<size_t>(4, kLookahead / width);
    kernel_(block);
  }

  void run_staged(const Context& context, size_t thread, size_t plane, size_t column,
                  size_t width) const {
    Operands block{};
    Half* staged = context.scratch_of<Half>(thread);
    for (size_t index = 0; index < reads.size(); ++index, staged += channels_ * kWidthStep) {
      const Half* const in = context.tensors[reads[index]] + plane * channels_ * columns_ + column;
      if (width < kWidthStep) std::fill_n(staged, channels_ * kWidthStep, Half{0});
      if (columns_ == 1) transpose_(in, channels_, staged, kWidthStep, width, channels_);
      for (size_t c = 0; columns_ > 1 && c < channels_; ++c)
        std::copy_n(in + c * columns_, width, staged + c * kWidthStep);
      block.tensors[index] = staged;
    }
    block.out = staged;
    block.channels = channels_;
    block.stride = block.width = kWidthStep;
    kernel_(block);
    Half* const out = context.tensors[writes[0]] + plane * results_ * columns_ + column;
    if (columns_ == 1) return transpose_(staged, kWidthStep, out, results_, results_, width);
    for (size_t c = 0; c < results_; ++c)
      std::copy_n(staged + c * kWidthStep, width, out + c * columns_);
  }

  BoundKernel kernel_;
  decltype(KernelSet::transpose) transpose_ = instruction_set().kernels->transpose;
  size_t planes_, channels_, columns_, results_;
};

// The same, if the channels are the last axes and fill whole vectors.
class LastAxes : public Step {
 public:
  LastAxes(const Program& program, TensorId id, size_t channels)
      : kernel_(program, program[id], true),
        channels_(channels),
        lines_(program[id].inputs[0].count() / channels),
        results_(elements(program[id].shape) / lines_) {
    for (const Tensor& tensor : kernel_.tensors) reads.push_back(tensor.id);
    writes = {id};
  }

  void run(const Context& context) const override {
    in_parallel(context.threads, lines_, 1, 3.0 * double(lines_ * channels_), [&](Share share) {
      Operands block{};
      block.channels = block.lookahead = channels_;
      for (size_t line = share.begin; line < share.end; ++line) {
        for (size_t index = 0; index < reads.size(); ++index)
          block.tensors[index] = context.tensors[reads[index]] + line * channels_;
        block.out = context.tensors[writes[0]] + line * results_;
        kernel_(block);
      }
    });
  }

 private:
  BoundKernel kernel_;
  size_t channels_, lines_, results_;
};

class Chain : public Step {
 public:
  Chain(const Program& program, std::span<const TensorId> ids, std::span<const uint32_t> uses)
      : elements_(elements(program[ids[0]].shape)) {
    std::map<TensorId, uint32_t> inner_uses;
    for (TensorId id : ids) {
      for (const Tensor& input : program[id].inputs) ++inner_uses[input.id];
    }
    std::map<TensorId, Place> results;
    for (TensorId id : ids) {
      Link& link = links_.emplace_back(Link{BoundKernel(program, program[id])});
      for (const Tensor& input : link.kernel.tensors) {
        link.inputs.push_back(results.contains(input.id) ? results[input.id]
                                                         : read(input, program[id].shape));
      }
      const bool stays_inside = inner_uses[id] == uses[id];
      link.output = results[id] = {stays_inside ? kNoTensor : id, tiles_++};
      if (!stays_inside) writes.push_back(id);
    }
    scratch_bytes = tiles_ * kTileElements * sizeof(Half);
  }

  void run(const Context& context) const override {
    const bool needs_tiles =
        links_.size() > 1 || std::ranges::any_of(sources_, &Source::broadcasts);
    const double work = double(elements_ * links_.size());
    in_parallel(context.threads, elements_, kLineElements, work, [&](Share share) {
      const size_t whole = share.begin + share.size() / kWidthStep * kWidthStep;
      const size_t tile = needs_tiles ? kTileElements : elements_;
      for (size_t offset = share.begin; offset < whole; offset += tile)
        run_tile(context, share.thread, offset, std::min(tile, whole - offset));
      if (whole < share.end) run_tile(context, share.thread, whole, share.end - whole);
    });
  }

 private:
  // A value lies in its tensor if it has one, and otherwise in its tile of scratch. Kernels take
  // whole vectors, so the last few elements of every value lie in its tile.
  struct Place {
    TensorId tensor;
    size_t tile;
  };
  struct Source {
    TensorId tensor;
    size_t tile;
    bool broadcasts;
    Walk walk;
  };
  struct Link {
    BoundKernel kernel;
    std::vector<Place> inputs = {};
    Place output = {};
  };

  Place read(const Tensor& input, const Shape& shape) {
    const bool broadcasts = input.count() != elements_;
    reads.push_back(input.id);
    if (!broadcasts) overwritable.push_back(input.id);
    sources_.push_back({input.id, tiles_, broadcasts, {shape, strides_of(input.shape)}});
    return {broadcasts ? kNoTensor : input.id, tiles_++};
  }

  void run_tile(const Context& context, size_t thread, size_t offset, size_t count) const {
    const bool is_tail = count < kWidthStep;
    const auto tile = [&](size_t index) {
      return context.scratch_of<Half>(thread) + index * kTileElements;
    };
    const auto address = [&](Place place) {
      return is_tail || place.tensor == kNoTensor ? tile(place.tile)
                                                  : context.tensors[place.tensor] + offset;
    };
    for (const Source& source : sources_) {
      if (is_tail) std::fill_n(tile(source.tile), kWidthStep, Half{0});
      if (is_tail || source.broadcasts)
        gather(source.walk, context.tensors[source.tensor], offset, count, tile(source.tile));
    }
    Operands block{};
    block.channels = 1;
    block.lookahead = kLookahead;
    block.width = whole_vectors(count);
    for (const Link& link : links_) {
      std::ranges::transform(link.inputs, block.tensors, address);
      block.out = address(link.output);
      link.kernel(block);
      if (is_tail && link.output.tensor != kNoTensor)
        std::copy_n(block.out, count, context.tensors[link.output.tensor] + offset);
    }
  }

  size_t elements_, tiles_ = 0;
  std::vector<Source> sources_;
  std::vector<Link> links_;
};

}  // namespace

std::unique_ptr<Step> make_chain(const Program& program, std::span<const TensorId> ids,
                                 std::span<const uint32_t> uses) {
  return std::make_unique<Chain>(program, ids, uses);
}

std::vector<Half> evaluate_elements(const Program& program, TensorId id,
                                    std::vector<std::vector<Half>> operands) {
  const size_t count = operands[0].size();
  std::vector<Half> results(whole_vectors(count));
  Operands block{};
  for (size_t place = 0; place < operands.size(); ++place) {
    operands[place].resize(results.size());
    block.tensors[place] = operands[place].data();
  }
  block.out = results.data();
  block.channels = 1;
  block.width = results.size();
  BoundKernel(program, program[id])(block);
  results.resize(count);
  return results;
}

std::unique_ptr<Step> make_columns(const Program& program, TensorId id) {
  const Formula& formula = *program[id].as<Formula>();
  const Shape& shape = program[id].inputs[0].shape;
  const size_t channels = elements(shape, formula.first_axis, formula.last_axis);
  if (elements(shape, formula.last_axis, shape.size()) == 1 && channels % kWidthStep == 0)
    return std::make_unique<LastAxes>(program, id, channels);
  return std::make_unique<Columns>(program, id);
}

}  // namespace ane::cpu
