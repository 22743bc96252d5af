// Multi-head attention, a block of queries at a time, so that its scores stay in cache.
#include <cmath>

#include "cpu/blas.h"
#include "cpu/steps.h"
#include "cpu/threads.h"

namespace ane::cpu {
namespace {

constexpr size_t kBlockQueries = 64;

class Attention : public Step {
 public:
  Attention(TensorId id, const Node& node)
      : Step(id, node),
        heads_(size_t(node.scalar(0))),
        depth_(node.output.channels / heads_),
        queries_(node.shapes[0].seq),
        keys_(node.shapes[1].seq),
        causal_(node.scalar(1) != 0) {
    scratch_bytes = (2 * depth_ * keys_ + (depth_ + keys_) * kBlockQueries) * sizeof(float);
  }

  void run(const Context& context) const override {
    const size_t blocks = (queries_ + kBlockQueries - 1) / kBlockQueries;
    const double work = double(heads_ * queries_ * keys_) * (double(depth_) / 4 + 4);
    in_parallel(multiply_.callers(context.threads), heads_ * blocks, 1, work, [&](Share share) {
      const Buffers buffers = carve(context.scratch_of<float>(share.thread));
      for (size_t item = share.begin; item < share.end; ++item) {
        const size_t head = item / blocks, block = item % blocks;
        if (item == share.begin || block == 0) load_head(context, head, buffers);
        attend(context, head, block * kBlockQueries, buffers);
      }
    });
  }

 private:
  struct Buffers {
    float* keys;    // [keys, depth], scaled
    float* values;  // [depth, keys]
    float* block;   // [depth, width]: the queries, then the results
    float* scores;  // [keys, width]
  };

  Buffers carve(float* scratch) const {
    const size_t head = depth_ * keys_;
    return {scratch, scratch + head, scratch + 2 * head,
            scratch + 2 * head + depth_ * kBlockQueries};
  }

  void load_head(const Context& context, size_t head, const Buffers& buffers) const {
    const size_t size = depth_ * keys_;
    const float scale = 1 / std::sqrt(float(depth_));
    float* const unturned = buffers.values;
    kernels_.widen(context.tensors[reads[1]] + head * size, unturned, size);
    for (size_t key = 0; key < keys_; ++key) {
      for (size_t d = 0; d < depth_; ++d)
        buffers.keys[key * depth_ + d] = unturned[d * keys_ + key] * scale;
    }
    kernels_.widen(context.tensors[reads[2]] + head * size, buffers.values, size);
  }

  void attend(const Context& context, size_t head, size_t first, const Buffers& buffers) const {
    const size_t width = std::min(kBlockQueries, queries_ - first);
    const size_t seen = causal_ ? first + width + keys_ - queries_ : keys_;
    const size_t start = head * depth_ * queries_ + first;
    for (size_t d = 0; d < depth_; ++d) {
      kernels_.widen(context.tensors[reads[0]] + start + d * queries_, buffers.block + d * width,
                     width);
    }
    multiply_(
        {seen, width, depth_, buffers.keys, depth_, buffers.block, width, buffers.scores, width});
    // Each of the last `width` keys is hidden from the queries before its own.
    for (size_t own = 1; causal_ && own < width; ++own) {
      std::fill_n(buffers.scores + (seen - width + own) * width, own, -INFINITY);
    }
    kernels_.softmax(buffers.scores, seen, width);
    multiply_(
        {depth_, width, seen, buffers.values, keys_, buffers.scores, width, buffers.block, width});
    for (size_t d = 0; d < depth_; ++d) {
      kernels_.narrow(buffers.block + d * width, 0,
                      context.tensors[writes[0]] + start + d * queries_, width);
    }
  }

  const Multiplier multiply_{kBlockQueries};
  const KernelSet& kernels_ = multiply_.kernels;
  size_t heads_, depth_, queries_, keys_;
  bool causal_;
};

}  // namespace

std::unique_ptr<Step> make_attention(TensorId id, const Node& node) {
  return std::make_unique<Attention>(id, node);
}

}  // namespace ane::cpu
