#include "program/fusion.h"

#include <algorithm>
#include <cstdio>
#include <unordered_set>
#include <utility>

#include "diagnostics.h"
#include "program/splitting.h"

namespace ane {
namespace {

using Place = Stage::Place;

// What the dispatch under way has gathered.
struct Load {
  size_t inputs = 0, statements = 0, weight_bytes = 0;
};

class Fuser {
 public:
  Fuser(const Graph& graph, const Program& program, const constraints::Chip& chip)
      : graph_(graph),
        program_(program),
        chip_(chip),
        order_(program.schedule()),
        uses_left_(program.count_uses(order_)),
        fragments_(program.size()),
        cpu_stages_(program.size()),
        varies_(program.size()) {}

  std::vector<Stage> run() && {
    for (TensorId id : program_.inputs) varies_[id] = true;
    for (TensorId id : order_) lower(id);
    group_by_device();
    for (TensorId id : order_) fragments_[id] ? add_to_dispatch(id) : add_to_cpu_stage(id);
    close_dispatch("the graph ends");
    return std::move(stages_);
  }

 private:
  void lower(TensorId id) {
    const Primitive& primitive = program_[id];
    const auto leave_to_cpu = [&](Place place, std::string_view reason) {
      cpu_stages_[id] = {place, cat(graph_.label(primitive.origin), ": ", reason)};
    };
    for (const Tensor& input : primitive.inputs) varies_[id] = varies_[id] || varies_[input.id];
    if (!varies_[id]) return leave_to_cpu(Place::kHost, "it reads only constants");
    if (primitive.is<LookUp, Dequantisation, LengthMask>())
      return leave_to_cpu(Place::kHost, "it reads integers, which the ANE does not take");
    try {
      fragments_[id].emplace(program_, id, chip_);
    } catch (const mil::Inexpressible& cause) {
      if (!primitive.only_moves()) return leave_to_cpu(Place::kFallback, cause.what());
      leave_to_cpu(Place::kHost, "it cuts or joins a tensor that is too wide for the chip");
    }
  }

  // Each primitive goes in the earliest round that its inputs allow, even rounds being the CPU's
  // and odd ones the ANE's. No order changes device less often.
  void group_by_device() {
    std::vector<size_t> rounds(program_.size());
    for (TensorId id : order_) {
      for (const Tensor& input : program_[id].inputs)
        rounds[id] = std::max(rounds[id], rounds[input.id]);
      if (rounds[id] % 2 != fragments_[id].has_value()) ++rounds[id];
    }
    std::ranges::stable_sort(order_, {}, [&](TensorId id) { return rounds[id]; });
  }

  void add_to_cpu_stage(TensorId id) {
    close_dispatch("the CPU runs next");
    const auto& [place, reason] = cpu_stages_[id];
    if (stages_.empty() || stages_.back().reason != reason) stages_.push_back({place, {}, reason});
    stages_.back().primitives.push_back(id);
    for (const Tensor& input : program_[id].inputs) --uses_left_[input.id];
  }

  void add_to_dispatch(TensorId id) {
    if (const std::string reason = reason_to_split(id); !reason.empty()) close_dispatch(reason);
    load_ = load_with(id);
    for (const Tensor& input : program_[id].inputs) {
      known_.insert(input.id);
      --uses_left_[input.id];
    }
    known_.insert(id);
    open_.primitives.push_back(id);
  }

  Load load_with(TensorId id) const {
    Load grown = load_;
    for (const Tensor& input : program_[id].inputs)
      grown.inputs += !known_.contains(input.id) && !program_[input.id].is<Constant>();
    grown.statements += fragments_[id]->statements().size();
    grown.weight_bytes += fragments_[id]->weight_bytes();
    return grown;
  }

  // Empty if the primitive can join the dispatch under way. SRAM is no reason: the device tiles an
  // operand that does not fit, which costs less than another dispatch.
  std::string reason_to_split(TensorId id) const {
    if (open_.primitives.empty()) return {};
    const TensorId op = program_[id].origin;
    if (!program_.fuse && op != program_[open_.primitives.back()].origin) return "fusion is off";
    const Load grown = load_with(id);
    const auto past = [&](size_t needed, const char* what, size_t limit) {
      return cat("with ", graph_.label(op), " it would need ", needed, what, ", past ", limit);
    };
    if (grown.weight_bytes > constraints::kMaxProgramWeightBytes)
      return past(grown.weight_bytes, " bytes of weights", constraints::kMaxProgramWeightBytes);
    if (grown.inputs > constraints::kMaxInputs)
      return past(grown.inputs, " inputs", constraints::kMaxInputs);
    if (grown.statements > mil::kMaxStatements)
      return past(grown.statements, " statements", mil::kMaxStatements);
    return {};
  }

  void close_dispatch(const std::string& reason) {
    if (open_.primitives.empty()) return;
    mil::Writer writer(std::ranges::none_of(
        open_.primitives, [&](TensorId id) { return fragments_[id]->computes(); }));
    double flops = 0;
    for (TensorId id : open_.primitives) {
      writer.add(id, *fragments_[id]);
      flops += fragments_[id]->flops();
      open_.largest_operand = std::max(open_.largest_operand, fragments_[id]->largest_operand());
      fragments_[id].reset();
      if (uses_left_[id] > 0) open_.outputs.push_back(id);
    }
    for (TensorId id : open_.outputs) writer.add_output(id);
    open_.inputs = writer.inputs();
    open_.reason = reason;
    open_.program = std::move(writer).finish();
    double port_bytes = 0;
    for (const auto* ports : {&open_.program.inputs, &open_.program.outputs}) {
      for (const bridge::Port& port : *ports) port_bytes += double(port.rows * port.row_bytes);
    }
    open_.seconds = constraints::estimated_seconds(chip_, flops, port_bytes,
                                                   double(std::exchange(load_, {}).weight_bytes));
    stages_.push_back(std::exchange(open_, {}));
    known_ = Tensors();
  }

  using Tensors = std::unordered_set<TensorId>;

  const Graph& graph_;
  const Program& program_;
  const constraints::Chip& chip_;
  std::vector<TensorId> order_;
  std::vector<uint32_t> uses_left_;
  std::vector<std::optional<mil::Fragment>> fragments_;
  std::vector<std::pair<Place, std::string>> cpu_stages_;
  std::vector<bool> varies_;  // it depends on an input of the graph
  std::vector<Stage> stages_;

  Stage open_;
  Load load_;
  Tensors known_;
};

std::string milliseconds(double seconds) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3g ms", seconds * 1e3);
  return text;
}

}  // namespace

Plan::Plan(const Graph& graph, const constraints::Chip& chip) : program(graph.lower(chip)) {
  split_wide_primitives(program, chip);
  stages = Fuser(graph, program, chip).run();
}

std::vector<TensorId> Plan::ops_of(const Stage& stage) const {
  std::vector<TensorId> ops;
  std::unordered_set<TensorId> seen;
  for (TensorId id : stage.primitives) {
    if (seen.insert(program[id].origin).second) ops.push_back(program[id].origin);
  }
  return ops;
}

double Plan::estimated_seconds() const {
  double seconds = 0;
  for (const Stage& stage : stages) seconds += stage.seconds;
  return seconds;
}

std::string Plan::describe(const Graph& graph, const constraints::Chip& chip) const {
  std::string text = cat("chip ", chip.name, "\n");
  size_t dispatches = 0;
  for (const Stage& stage : stages) {
    if (!stage.on_ane()) {
      text += cat(stage.place == Place::kHost ? "host: " : "CPU: ", stage.reason, "\n");
      continue;
    }
    text += cat("dispatch ", dispatches++, ": estimated at ", milliseconds(stage.seconds),
                "; its largest operand is ", stage.largest_operand, " bytes",
                stage.largest_operand > chip.sram_bytes
                    ? cat(", so it may spill from ", chip.sram_bytes, " bytes of SRAM")
                    : "",
                "\n");
    for (TensorId op : ops_of(stage))
      text += cat("  ", graph.label(op), " ", text_of(graph.node(op).shape), "\n");
    text += cat("  it ends because ", stage.reason, "\n");
  }
  return text;
}

}  // namespace ane
