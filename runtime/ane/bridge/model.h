// One compiled program in Apple's framework: what a Program is, before the device is trusted.
#pragma once

#include <unistd.h>

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "bridge/bridge.h"
#include "bridge/folder.h"
#include "bridge/request.h"

namespace ane::bridge {

class Model {
 public:
  Model(std::string_view mil, std::span<const Weight> weights);
  ~Model();

  void run(Signature signature, std::span<const void* const> inputs, std::span<void* const> outputs,
           libane_perf_stats_t* stats);
  void reload();
  void unload();
  bool spills() const { return spills_; }

 private:
  void describe(std::string_view mil, std::span<const Weight> weights);
  void compile();
  static void unload_all();
  std::unique_ptr<Request> take_request(Signature signature);

  // These three need the device's lock.
  void load(libane_status_t failure);
  void unload_locked() noexcept;
  void evaluate(const Request& request, libane_perf_stats_t* stats);

  std::optional<ModelFolder> folder_;
  Retained model_;
  bool spills_ = false;
  pid_t process_ = getpid();  // a forked child must not unload its parent's program

  bool invalid_ = false;                              // a reload failed
  std::optional<std::list<Model*>::iterator> place_;  // among the loaded models

  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<Request>> idle_requests_;
};

}  // namespace ane::bridge
