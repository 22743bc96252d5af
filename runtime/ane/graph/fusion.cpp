#include "graph/fusion.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "diagnostics.h"

namespace ane {
namespace {

size_t device_bytes(Shape shape) {
  return Shape{shape.channels, constraints::padded_seq(shape.seq)}.bytes();
}

// What the dispatch under way holds in SRAM.
struct Footprint {
  size_t resident = 0;  // weights and inputs
  size_t live = 0;      // results that an op or the caller has yet to read
  size_t peak = 0;      // the most that results and temporaries have taken
  size_t inputs = 0, statements = 0;

  size_t bytes() const { return resident + peak; }
};

class Fuser {
 public:
  Fuser(const Graph& graph, const constraints::Chip& chip)
      : graph_(graph),
        chip_(chip),
        order_(graph.schedule(chip)),
        uses_left_(count_uses(graph, order_)),
        fragments_(graph.size()),
        cpu_reasons_(graph.size()) {}

  std::vector<Stage> run() && {
    for (TensorId id : order_) lower(id);
    group_by_device();
    for (TensorId id : order_) fragments_[id] ? add_to_dispatch(id) : add_to_cpu_stage(id);
    close_dispatch("the graph ends");
    return std::move(stages_);
  }

 private:
  void lower(TensorId id) {
    try {
      fragments_[id].emplace(graph_.node(id), chip_);
    } catch (const mil::Inexpressible& cause) {
      cpu_reasons_[id] = cat(graph_.label(id), ": ", cause.what());
    }
  }

  // Each op goes in the earliest round that its inputs allow, even rounds being the CPU's and odd
  // ones the ANE's. No order changes device less often.
  void group_by_device() {
    std::vector<size_t> rounds(graph_.size());
    for (TensorId id : order_) {
      for (TensorId input : graph_.node(id).inputs)
        rounds[id] = std::max(rounds[id], rounds[input]);
      if (rounds[id] % 2 != fragments_[id].has_value()) ++rounds[id];
    }
    std::ranges::stable_sort(order_, {}, [&](TensorId id) { return rounds[id]; });
  }

  void add_to_cpu_stage(TensorId id) {
    close_dispatch("the CPU runs next");
    stages_.push_back({.ops = {id}, .reason = cpu_reasons_[id]});
    for (TensorId input : graph_.node(id).inputs) --uses_left_[input];
  }

  void add_to_dispatch(TensorId id) {
    if (const std::string reason = reason_to_split(id); !reason.empty()) close_dispatch(reason);
    footprint_ = footprint_with(id);
    footprint_.live += device_bytes(graph_.node(id).output);
    for (TensorId input : graph_.node(id).inputs) {
      const bool is_result = made_.contains(input);
      if (!is_result && read_.insert(input).second) open_.inputs.push_back(input);
      if (--uses_left_[input] == 0 && is_result)
        footprint_.live -= device_bytes(graph_.node(input).output);
    }
    made_.insert(id);
    open_.ops.push_back(id);
  }

  Footprint footprint_with(TensorId id) const {
    const mil::Fragment& fragment = *fragments_[id];
    const std::vector<TensorId>& inputs = graph_.node(id).inputs;
    Footprint grown = footprint_;
    for (auto input = inputs.begin(); input != inputs.end(); ++input) {
      const bool is_repeat = std::find(inputs.begin(), input, *input) != input;
      if (is_repeat || made_.contains(*input) || read_.contains(*input)) continue;
      grown.resident += device_bytes(graph_.node(*input).output);
      ++grown.inputs;
    }
    grown.resident += fragment.weight_bytes();
    grown.peak = std::max(grown.peak, grown.live + fragment.peak_bytes());
    grown.statements += fragment.statements().size();
    return grown;
  }

  // Empty if the op can join the dispatch under way.
  std::string reason_to_split(TensorId id) const {
    if (!graph_.fuse) return "fusion is off";
    const Footprint grown = footprint_with(id);
    const auto past = [&](size_t needed, const char* what, size_t limit) {
      return cat("with ", graph_.label(id), " it would need ", needed, what, ", past ", limit);
    };
    if (grown.bytes() > chip_.sram_bytes)
      return past(grown.bytes(), " bytes of SRAM", chip_.sram_bytes);
    if (grown.inputs > constraints::kMaxInputs)
      return past(grown.inputs, " inputs", constraints::kMaxInputs);
    if (grown.statements > mil::kMaxStatements)
      return past(grown.statements, " statements", mil::kMaxStatements);
    return {};
  }

  void close_dispatch(const std::string& reason) {
    if (open_.ops.empty()) return;
    mil::Writer writer(std::ranges::all_of(open_.ops, [&](TensorId id) {
      return graph_.node(id).op().kind == Kind::kLayout ||
             fragments_[id]->statements().back().text == "identity";
    }));
    for (TensorId id : open_.inputs) writer.add_input(id, graph_.node(id).output);
    for (TensorId id : open_.ops) {
      writer.add_op(id, graph_.node(id), *fragments_[id]);
      fragments_[id].reset();
      if (uses_left_[id] > 0) open_.outputs.push_back(id);
    }
    for (TensorId id : open_.outputs) writer.add_output(id, graph_.node(id).output);
    open_.on_ane = true;
    open_.reason = reason;
    open_.sram_bytes = std::exchange(footprint_, {}).bytes();
    open_.program = std::move(writer).finish();
    stages_.push_back(std::exchange(open_, {}));
    made_ = read_ = Tensors();
  }

  using Tensors = std::unordered_set<TensorId>;

  const Graph& graph_;
  const constraints::Chip& chip_;
  std::vector<TensorId> order_;
  std::vector<uint32_t> uses_left_;
  std::vector<std::optional<mil::Fragment>> fragments_;
  std::vector<std::string> cpu_reasons_;
  std::vector<Stage> stages_;

  Stage open_;
  Footprint footprint_;
  Tensors made_, read_;
};

}  // namespace

std::vector<Stage> fuse(const Graph& graph, const constraints::Chip& chip) {
  return Fuser(graph, chip).run();
}

std::string describe(const Graph& graph, const constraints::Chip& chip,
                     std::span<const Stage> stages) {
  std::string text = cat("chip ", chip.name, ", with ", chip.sram_bytes, " bytes of SRAM\n");
  size_t dispatches = 0;
  for (const Stage& stage : stages) {
    if (!stage.on_ane) {
      text += cat("CPU: ", stage.reason, "\n");
      continue;
    }
    text += cat("dispatch ", dispatches++, ": ", stage.sram_bytes, " bytes of SRAM",
                stage.sram_bytes > chip.sram_bytes ? ", so it may spill" : "", "\n");
    for (TensorId id : stage.ops)
      text += cat("  ", graph.label(id), " ", graph.node(id).output.text(), "\n");
    text += cat("  it ends because ", stage.reason, "\n");
  }
  return text;
}

}  // namespace ane
