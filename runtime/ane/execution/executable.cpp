#include "execution/executable.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "cpu/steps.h"
#include "diagnostics.h"
#include "execution/arena.h"
#include "execution/buffer.h"
#include "execution/masks.h"
#include "program/fusion.h"

namespace ane {
namespace {

std::atomic<uint64_t> dispatches{0};

std::vector<bridge::Weight> weights_of(const mil::Source& program) {
  std::vector<bridge::Weight> weights;
  for (const mil::Blob& blob : program.blobs) weights.push_back({blob.file, blob.elements.span()});
  return weights;
}

class Dispatch : public Step {
 public:
  explicit Dispatch(const Stage& stage)
      : program(stage.program.text, weights_of(stage.program)),
        input_ports_(stage.program.inputs),
        output_ports_(stage.program.outputs) {
    reads = stage.inputs;
    writes = stage.outputs;
    scratch_bytes = (reads.size() + writes.size()) * sizeof(void*);
  }

  void run(const Context& context) const override {
    const auto address = [&](TensorId id) { return context.tensors[id]; };
    void** const inputs = context.scratch_of<void*>(0);
    void** const outputs = std::ranges::transform(reads, inputs, address).out;
    std::ranges::transform(writes, outputs, address);
    program.run({input_ports_, output_ports_}, {inputs, reads.size()}, {outputs, writes.size()});
    ++dispatches;
  }

  const bridge::Program program;

 private:
  std::vector<bridge::Port> input_ports_, output_ports_;
};

// What rules out running every stage on the ANE, found before any of the budget is spent.
void refuse_fallbacks(std::span<const Stage> stages) {
  for (const Stage& stage : stages) {
    if (stage.place != Stage::Place::kFallback) continue;
    throw Error(LIBANE_ERR_COMPILE_FAILED, stage.reason,
                "; call libane_set_backend(NULL), so that it can run on the CPU");
  }
}

void add_mixed_steps(const Graph& graph, const Plan& plan, Backend backend,
                     Executable& executable) {
  const Program& program = plan.program;
  if (backend == Backend::kAne) refuse_fallbacks(plan.stages);
  const std::vector<uint32_t> uses = program.count_uses(program.schedule());

  bool ane_usable = true;
  const auto give_up_on_ane = [&](std::string_view cause) {
    if (backend == Backend::kAne) throw Error(LIBANE_ERR_COMPILE_FAILED, cause);
    announce_fallback(Fallback::kAfterFailure, cause);
    ane_usable = false;
    executable.falls_back = true;
  };
  if (const auto needed = std::ranges::count_if(plan.stages, &Stage::on_ane);
      needed > constraints::kCompileBudget) {
    give_up_on_ane(cat("the graph needs ", needed, " ANE programs, but a process can compile only ",
                       constraints::kCompileBudget, " (R7); split it over several processes"));
  }

  std::vector<TensorId> on_cpu;
  for (const Stage& stage : plan.stages) {
    if (stage.place == Stage::Place::kFallback) {
      announce_fallback(Fallback::kByDesign, stage.reason);
      executable.falls_back = true;
    }
    std::unique_ptr<Dispatch> dispatch;
    try {
      if (stage.on_ane() && ane_usable) dispatch = std::make_unique<Dispatch>(stage);
    } catch (const Error& error) {
      const std::string first = graph.label(program[stage.primitives[0]].origin);
      give_up_on_ane(cat("the program from ", first, " on: ", error.what()));
    }
    if (!dispatch) {
      on_cpu.insert(on_cpu.end(), stage.primitives.begin(), stage.primitives.end());
      continue;
    }
    cpu::add_steps(program, on_cpu, uses, executable.steps);
    on_cpu.clear();
    executable.ane_programs.push_back(&dispatch->program);
    executable.mil_bytes += stage.program.text.size();
    executable.steps.push_back(std::move(dispatch));
  }
  cpu::add_steps(program, on_cpu, uses, executable.steps);
}

// Keeps the constants that a step reads or that are outputs.
void hold_constants(const Program& program, Executable& executable) {
  std::vector<bool> is_read(program.size());
  for (const Tensor& output : program.outputs) is_read[output.id] = true;
  for (const auto& step : executable.steps) {
    for (TensorId id : step->reads) is_read[id] = true;
  }
  for (TensorId id = 0; id < program.size(); ++id) {
    if (const auto* constant = program[id].as<Constant>(); constant && is_read[id])
      executable.constants.emplace_back(id, constant->bytes);
  }
}

// Each intermediate holds its place from its writer to its last reader.
void place_intermediates(const Program& program, Executable& executable) {
  std::vector<const Step*> last_reader(program.size());
  for (const auto& step : executable.steps) {
    for (TensorId id : step->writes) last_reader[id] = step.get();
    for (TensorId id : step->reads) last_reader[id] = step.get();
  }
  std::vector<bool> is_output(program.size());
  for (const Tensor& output : program.outputs) is_output[output.id] = true;

  Arena arena;
  std::map<TensorId, size_t> offsets;
  const auto bytes_of = [&](TensorId id) { return Buffer::aligned(program[id].bytes()); };
  for (const auto& step : executable.steps) {
    const auto ends_here = [&](TensorId id) {
      return last_reader[id] == step.get() && offsets.contains(id);
    };
    const auto spare = std::ranges::find_if(step->overwritable, ends_here);
    for (TensorId id : step->writes) {
      if (is_output[id]) continue;
      const bool in_place = id == step->writes.back() && spare != step->overwritable.end();
      const size_t offset = in_place ? offsets.extract(*spare).mapped() : arena.take(bytes_of(id));
      offsets[id] = offset;
      executable.intermediates.push_back({id, offset});
    }
    for (const auto* tensors : {&step->reads, &step->writes}) {
      for (TensorId id : *tensors) {
        if (ends_here(id)) arena.give_back(offsets.extract(id).mapped(), bytes_of(id));
      }
    }
  }
  executable.arena_bytes = arena.size();
}

}  // namespace

uint64_t dispatch_count() { return dispatches; }

void Executable::reload() const {
  if (ane_programs.empty())
    throw Error(LIBANE_ERR_UNAVAILABLE, "it runs on the CPU, so there is nothing to reload");
  for (const bridge::Program* program : ane_programs) program->reload();
}

Executable::Executable(const Graph& graph, Backend backend) {
  Program program;
  if (backend == Backend::kCpu) {
    program = graph.lower(bridge::chip());
    guard_masks(graph, program, steps);
    const std::vector<TensorId> order = program.schedule();
    cpu::add_steps(program, order, program.count_uses(order), steps);
    falls_back = true;
  } else {
    Plan plan(graph, bridge::chip());
    guard_masks(graph, plan.program, steps);
    add_mixed_steps(graph, plan, backend, *this);
    program = std::move(plan.program);
  }
  tensor_count = program.size();
  hold_constants(program, *this);
  place_intermediates(program, *this);
  for (const auto& step : steps)
    scratch_bytes = std::max(scratch_bytes, Buffer::aligned(step->scratch_bytes));
  const auto port = [&](TensorId id) {
    return Port{id, program[id].bytes(), size_of(program[id].element)};
  };
  for (TensorId id : program.inputs) inputs.push_back(port(id));
  for (const Tensor& output : program.outputs) outputs.push_back(port(output.id));
}

}  // namespace ane
