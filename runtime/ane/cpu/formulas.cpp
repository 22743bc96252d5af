// The steps that run generated kernels, tables and piecewise-linear functions.
#include <map>
#include <mutex>

#include "cpu/kernels.h"
#include "cpu/steps.h"
#include "cpu/threads.h"
#include "graph/segments.h"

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

// A kernel, with a node's weights prepared for it.
class BoundKernel {
 public:
  explicit BoundKernel(const Node& node) {
    const KernelSet& kernels = *instruction_set().kernels;
    const OpInfo& op = node.op();
    if (op.kind == Kind::kTable) {
      kernel_ = kernels.look_up;
      table_ = table_of(op);
    } else if (op.kind == Kind::kPiecewise) {
      kernel_ = kernels.piecewise;
      bind_segments(segments_of(node));
    } else {
      kernel_ = kernels.formulas[op.kernel];
      bind_weights(node);
    }
    for (const std::vector<float>& vector : vectors_) vector_data_.push_back(vector.data());
  }

  // `block` has its inputs, output and extents set, and starts `offset` elements into the tensor.
  void operator()(Operands& block, size_t inputs, size_t offset) const {
    for (const Half* tensor : tensors_) block.tensors[inputs++] = tensor + offset;
    block.vectors = vector_data_.data();
    block.scalars = scalars_.data();
    block.table = table_;
    kernel_(block);
  }

 private:
  void bind_weights(const Node& node) {
    const auto fields = node.op().weights;
    vectors_.resize(fields.size());
    // The channel count follows the scalar weights, for formulas that name C.
    scalars_.resize(fields.size() + 1, double(node.shapes[0].channels));
    for (size_t index = 0; index < fields.size(); ++index) {
      if (fields[index].extent == Extent::kScalar) {
        scalars_[index] = node.scalar(index);
      } else if (fields[index].extent == Extent::kChannels) {
        vectors_[index] = node.floats(index);
      } else if (!node.takes_weight_as_input()) {
        weights_ = node.weights;
        tensors_.push_back(node.halves(index).data());
      }
    }
  }

  void bind_segments(const std::vector<Segment>& segments) {
    scalars_ = {segments[0].begin, 1 / (segments[0].end - segments[0].begin),
                double(segments.size() - 1)};
    vectors_.resize(2);
    for (const Segment& segment : segments) {
      vectors_[0].push_back(float(segment.slope));
      vectors_[1].push_back(float(segment.intercept));
    }
  }

  Kernel kernel_;
  const Half* table_ = nullptr;
  std::vector<double> scalars_;
  std::vector<std::vector<float>> vectors_;
  std::vector<const float*> vector_data_;
  std::vector<const Half*> tensors_;
  Weights weights_;
};

class Columns : public Step {
 public:
  Columns(TensorId id, const Node& node) : Step(id, node), kernel_(node), shape_(node.shapes[0]) {}

  void run(const Context& context) const override {
    const double work = 3.0 * double(shape_.elements());
    in_parallel(context.threads, shape_.seq, kLineElements, work, [&](Share share) {
      for (size_t column = share.begin; column < share.end; column += kMaxColumns) {
        Operands block{};
        for (size_t index = 0; index < reads.size(); ++index)
          block.tensors[index] = context.tensors[reads[index]] + column;
        block.out = context.tensors[writes[0]] + column;
        block.channels = shape_.channels;
        block.stride = shape_.seq;
        block.width = std::min(kMaxColumns, share.end - column);
        block.lookahead = shape_.seq * std::max<size_t>(4, kLookahead / block.width);
        kernel_(block, reads.size(), column);
      }
    });
  }

 private:
  BoundKernel kernel_;
  Shape shape_;
};

class Chain : public Step {
 public:
  Chain(const Graph& graph, std::span<const TensorId> ops, std::span<const uint32_t> uses)
      : elements_(graph.node(ops[0]).output.elements()) {
    std::map<TensorId, uint32_t> inner_uses;
    for (TensorId id : ops) {
      for (TensorId input : graph.node(id).inputs) ++inner_uses[input];
    }
    std::map<TensorId, Place> results;
    size_t tiles = 0;
    for (TensorId id : ops) {
      Link& link = links_.emplace_back(Link{BoundKernel(graph.node(id))});
      for (TensorId input : graph.node(id).inputs) {
        if (!results.contains(input)) reads.push_back(input);
        link.inputs.push_back(results.contains(input) ? results[input] : Place{false, input});
      }
      const bool stays_inside = inner_uses[id] == uses[id];
      link.output = results[id] = stays_inside ? Place{true, tiles++} : Place{false, id};
      if (!stays_inside) writes.push_back(id);
    }
    scratch_bytes = tiles * kTileElements * sizeof(Half);
  }

  void run(const Context& context) const override {
    const size_t tile = links_.size() == 1 ? elements_ : kTileElements;
    const double work = double(elements_ * links_.size());
    in_parallel(context.threads, elements_, kLineElements, work, [&](Share share) {
      for (size_t offset = share.begin; offset < share.end; offset += tile) {
        const auto address = [&](Place place) {
          return place.is_tile
                     ? context.scratch_of<Half>(share.thread) + place.index * kTileElements
                     : context.tensors[place.index] + offset;
        };
        Operands block{};
        block.channels = 1;
        block.lookahead = kLookahead;
        block.width = std::min(tile, share.end - offset);
        for (const Link& link : links_) {
          std::ranges::transform(link.inputs, block.tensors, address);
          block.out = address(link.output);
          link.kernel(block, link.inputs.size(), offset);
        }
      }
    });
  }

 private:
  // A tile of scratch, or a tensor of the graph.
  struct Place {
    bool is_tile;
    size_t index;
  };
  struct Link {
    BoundKernel kernel;
    std::vector<Place> inputs = {};
    Place output = {};
  };

  size_t elements_;
  std::vector<Link> links_;
};

}  // namespace

std::unique_ptr<Step> make_chain(const Graph& graph, std::span<const TensorId> ops,
                                 std::span<const uint32_t> uses) {
  return std::make_unique<Chain>(graph, ops, uses);
}

std::unique_ptr<Step> make_columns(TensorId id, const Node& node) {
  return std::make_unique<Columns>(id, node);
}

}  // namespace ane::cpu
