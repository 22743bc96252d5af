// Runs the stages of a route one after another, on a chunk of the batch at a time.
#include <algorithm>

#include "execution/executable.h"
#include "sizes.h"

namespace cubutterfly {
namespace {

class Stages final : public Executable {
 public:
  Stages(std::vector<std::unique_ptr<Executable>> stages, const Chain& chain)
      : stages_(std::move(stages)),
        chain_(chain),
        work_offset_(round_up(chain.scratch_bytes, kAreaAlignment)) {
    for (const auto& stage : stages_) {
      workspace_bytes_ = std::max(workspace_bytes_, work_offset_ + stage->workspace_bytes());
    }
  }

  uint64_t workspace_bytes() const override { return workspace_bytes_; }
  bool is_one_kernel() const override { return false; }
  bool is_resizable() const override { return chain_.is_resizable; }

  uint64_t table_bytes() const override {
    uint64_t bytes = 0;
    for (const auto& stage : stages_) bytes += stage->table_bytes();
    return bytes;
  }

  std::vector<std::string_view> kernel_sources() const override {
    std::vector<std::string_view> sources;
    for (const auto& stage : stages_) {
      std::ranges::copy(stage->kernel_sources(), std::back_inserter(sources));
    }
    return sources;
  }

  void enqueue(const Job& job, CUstream stream) const override {
    chain_.chunks.each(job, [&](const Job& chunk) {
      const uint64_t between = chain_.scratch_bytes != 0 ? chunk.workspace : chunk.output;
      for (const auto& stage : stages_) {
        Job part = chunk;
        if (stage != stages_.front()) part.input = between;
        if (stage != stages_.back()) part.output = between;
        if (stage != stages_.back() && !chain_.shares_scale) part.scale = 1;
        part.workspace += work_offset_;
        stage->enqueue(part, stream);
      }
    });
  }

 private:
  std::vector<std::unique_ptr<Executable>> stages_;
  Chain chain_;
  uint64_t work_offset_, workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executable> in_stages(std::vector<std::unique_ptr<Executable>> stages,
                                      const Chain& chain) {
  return std::make_unique<Stages>(std::move(stages), chain);
}

}  // namespace cubutterfly
