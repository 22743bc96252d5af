// What a compiled kernel and the simulator know of each other.
#pragma once

namespace gpusim {

// One launch runs at a time, so a single record describes the running thread.
struct Machine {
  unsigned thread_index;
  unsigned block_index;
  unsigned char* shared_memory;

  void (*sync_block)();
  void (*sync_warp)();
  unsigned (*shuffle)(unsigned value, unsigned source_lane);
  void (*cluster_arrive)();
  void (*cluster_wait)();
  void* (*peer_address)(const void* local, unsigned rank);
  void (*await)(const unsigned* counter, unsigned count);
  void (*yield)();
  void (*fail)(const char* reason);  // does not return
};

// What a module exports under a kernel's name.
struct Kernel {
  void (*run)(const Machine* machine, const void* arguments);
  unsigned max_threads;
  unsigned argument_bytes;
};

}  // namespace gpusim
