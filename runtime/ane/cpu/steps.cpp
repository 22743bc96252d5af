#include "cpu/steps.h"

#include <algorithm>

#include "cpu/products.h"
#include "cpu/rearrange.h"

namespace ane::cpu {
namespace {

// The tiles of a chain this long stay in L2.
constexpr size_t kMaxChainLength = 32;

class Contraction : public Step {
 public:
  Contraction(TensorId id, const Node& node)
      : Step(id, node),
        product_(
            transposed(node.halves(0).data(), node.shapes[0].channels, node.output.channels).data(),
            node.op().weights.size() > 1 ? node.floats(1) : std::vector<float>(),
            node.output.channels, node.shapes[0].channels, node.output.seq) {
    scratch_bytes = product_.scratch_bytes();
    matrix_bytes = node.shapes[0].channels * node.output.channels * sizeof(float);
  }

  void run(const Context& context) const override {
    product_.run(context.tensors[reads[0]], context.tensors[writes[0]], context);
  }

 private:
  HalfProduct product_;
};

class Layout : public Step {
 public:
  Layout(TensorId id, const Node& node) : Step(id, node), view_(node.op().view(node)) {}

  void run(const Context& context) const override {
    rearrange(view_, context.tensors[reads[0]], context.tensors[writes[0]], context.threads);
  }

 private:
  View view_;
};

class Concatenation : public Step {
 public:
  Concatenation(TensorId id, const Node& node) : Step(id, node), shapes_(node.shapes) {}

  void run(const Context& context) const override {
    Half* out = context.tensors[writes[0]];
    for (size_t index = 0; index < reads.size(); ++index) {
      out = std::copy_n(context.tensors[reads[index]], shapes_[index].elements(), out);
    }
  }

 private:
  std::vector<Shape> shapes_;
};

// Null for an elementwise op, which joins a chain.
std::unique_ptr<Step> make_step(TensorId id, const Node& node) {
  switch (node.op().kind) {
    case Kind::kColumns:
      return make_columns(id, node);
    case Kind::kContraction:
      return std::make_unique<Contraction>(id, node);
    case Kind::kAttention:
      return make_attention(id, node);
    case Kind::kLayout:
      return std::make_unique<Layout>(id, node);
    case Kind::kConcatenation:
      return std::make_unique<Concatenation>(id, node);
    default:
      return nullptr;
  }
}

}  // namespace

// A chain stays open until another step needs it, so that it can gather ops from both sides of an
// unrelated one, as the activation and the product of SwiGLU are.
void add_steps(const Graph& graph, std::span<const TensorId> ops, std::span<const uint32_t> uses,
               Steps& steps) {
  std::vector<TensorId> chain;
  const auto close_chain = [&] {
    if (!chain.empty()) steps.push_back(make_chain(graph, chain, uses));
    chain.clear();
  };
  for (TensorId id : ops) {
    const Node& node = graph.node(id);
    if (std::unique_ptr<Step> step = make_step(id, node)) {
      if (std::ranges::find_first_of(node.inputs, chain) != node.inputs.end()) close_chain();
      steps.push_back(std::move(step));
      continue;
    }
    if (!chain.empty() && graph.node(chain[0]).output != node.output) close_chain();
    chain.push_back(id);
    if (!graph.fuse || chain.size() == kMaxChainLength) close_chain();
  }
  close_chain();
}

}  // namespace ane::cpu
