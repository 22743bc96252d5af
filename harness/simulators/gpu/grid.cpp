#include "grid.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "fiber.h"
#include "memory.h"

namespace gpusim {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kMaxSharedBytes = 256 << 10;
// The odd part spreads the stacks' tops over the cache's sets.
constexpr size_t kStackBytes = (256 << 10) + 17 * 64;
// More clusters than this become resident only when all the others are waiting.
constexpr size_t kUsualClusters = 3;
// Now and then a block stalls, which shows a missing wait. It goes on when no other can, or when
// so many more clusters have started.
constexpr unsigned kStragglerOdds = 4, kStallClusters = 48;

struct Block;
struct Cluster;

struct Thread {
  Fiber fiber;
  Block* block;
  unsigned index;
  std::optional<uint64_t> cluster_phase;  // between its arrival and its wait
};

// A thread that has exited no longer counts, as on the hardware.
struct Barrier {
  unsigned expected = 0, arrived = 0;
  uint64_t phase = 0;
  std::vector<Thread*> waiting;
};

struct Warp {
  struct Offer {
    uint64_t phase = ~uint64_t{0};
    unsigned value = 0;
  };
  Barrier barrier;
  // A lane may make its next offer before the others have read its last.
  std::array<std::array<Offer, kWarp>, 2> offers;
};

// Mapping pages is slow, so these outlive their launch.
struct BlockMemory {
  GuardedPages stacks{kMaxThreads * kStackBytes};
  GuardedPages shared{kMaxSharedBytes};
};

std::vector<std::unique_ptr<BlockMemory>>& spare_memory() {
  static auto& spare = *new std::vector<std::unique_ptr<BlockMemory>>;
  return spare;
}

struct Block {
  Block() {
    if (spare_memory().empty()) spare_memory().push_back(std::make_unique<BlockMemory>());
    memory = std::move(spare_memory().back());
    spare_memory().pop_back();
  }
  ~Block() { spare_memory().push_back(std::move(memory)); }

  std::unique_ptr<BlockMemory> memory;
  std::span<std::byte> shared;
  Cluster* cluster = nullptr;
  unsigned index = 0;
  Barrier barrier;
  std::vector<Warp> warps;
  std::vector<Thread> threads;
  std::vector<Thread*> ready;
};

struct Cluster {
  explicit Cluster(unsigned size) : blocks(size) {}

  std::vector<Block> blocks;
  Barrier barrier;
};

struct Awaiter {
  Thread* thread;
  const unsigned* counter;
  unsigned count;
};

// A GPU keeps subnormals and rounds to nearest, whatever the launching thread does. XLA's threads,
// for one, flush subnormals to zero.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_;
};

class Grid {
 public:
  explicit Grid(const Launch& launch)
      : launch_(launch), clusters_(launch.blocks / launch.cluster), random_state_(launch.seed) {
    // A stride that is coprime to the count visits each cluster once.
    first_cluster_ = random_below(clusters_);
    do cluster_stride_ = 1 + random_below(clusters_);
    while (std::gcd(cluster_stride_, clusters_) != 1);
  }

  std::optional<std::string> run() {
    instance = this;
    const DefaultFloatingPoint floating_point;
    const FaultTrap trap([](const void* address) { instance->on_bad_access(address); });
    while (!fault_ && (admitted_ < clusters_ || !resident_.empty())) {
      while (resident_.size() < kUsualClusters && admit()) continue;
      wake_awaiters();
      if (admitted_ >= stall_end_) straggler_ = nullptr;
      if (Block* block = pick_block()) {
        give_turn(*block);
      } else if (straggler_) {
        straggler_ = nullptr;
      } else if (!admit()) {
        fault_ = describe_deadlock();
      }
    }
    return fault_;
  }

 private:
  static inline Grid* instance;

  // ---- The scheduler, on the launching thread's stack.

  unsigned random_below(size_t bound) {
    random_state_ = random_state_ * 6364136223846793005u + 1442695040888963407u;
    return (random_state_ >> 32) * bound >> 32;
  }

  bool admit() {
    if (admitted_ == clusters_ || resident_.size() == launch_.resident_clusters) return false;
    const uint64_t position = first_cluster_ + uint64_t{cluster_stride_} * admitted_++;
    unsigned index = position % clusters_ * launch_.cluster;
    Cluster& cluster = *resident_.emplace_back(std::make_unique<Cluster>(launch_.cluster));
    cluster.barrier.expected = launch_.cluster * launch_.threads;
    for (Block& block : cluster.blocks) {
      block.cluster = &cluster;
      block.index = index++;
      populate(block);
    }
    return true;
  }

  void populate(Block& block) {
    GuardedPages& shared = block.memory->shared;
    shared.set_accessible(true);
    block.shared = shared.poisoned_tail(launch_.shared_bytes, 16);
    shared.set_accessible(launch_.cluster == 1);  // peers must wait until the block has started
    block.barrier.expected = launch_.threads;
    block.warps.resize((launch_.threads + kWarp - 1) / kWarp);
    block.threads.resize(launch_.threads);
    for (unsigned index = 0; index < launch_.threads; ++index) {
      Thread& thread = block.threads[index];
      thread.block = &block;
      thread.index = index;
      thread.fiber.start(block.memory->stacks.bytes().subspan(index * kStackBytes, kStackBytes),
                         [] { instance->run_thread(); });
      ++warp_of(thread).barrier.expected;
      block.ready.push_back(&thread);
    }
  }

  void wake_awaiters() {
    std::erase_if(awaiters_, [](const Awaiter& awaiter) {
      if (*awaiter.counter < awaiter.count) return false;
      awaiter.thread->block->ready.push_back(awaiter.thread);
      return true;
    });
  }

  Block* pick_block() {
    const size_t count = resident_.size() * launch_.cluster;
    for (size_t step = 0, start = random_below(count); step < count; ++step) {
      const size_t at = (start + step) % count;
      Block& block = resident_[at / launch_.cluster]->blocks[at % launch_.cluster];
      if (!block.ready.empty() && &block != straggler_) return &block;
    }
    return nullptr;
  }

  void give_turn(Block& block) {
    block.memory->shared.set_accessible(true);
    machine_.block_index = block.index;
    machine_.shared_memory = reinterpret_cast<unsigned char*>(block.shared.data());
    for (turn_over_ = false; !turn_over_ && !block.ready.empty();) {
      std::swap(block.ready[random_below(block.ready.size())], block.ready.back());
      Thread* thread = running_ = block.ready.back();
      block.ready.pop_back();
      machine_.thread_index = thread->index;
      thread->fiber.resume();
      running_ = nullptr;
    }
    if (block.barrier.expected == 0) return retire(block);
    if (!straggler_ && !block.ready.empty() && random_below(kStragglerOdds) == 0) {
      straggler_ = &block;
      stall_end_ = admitted_ + kStallClusters;
    }
  }

  void retire(Block& block) {
    if (!block.memory->shared.intact_around(block.shared)) {
      fault_ = "block " + std::to_string(block.index) + " wrote outside its shared memory";
    }
    const Cluster* cluster = block.cluster;
    if (cluster->barrier.expected > 0) return block.memory->shared.set_accessible(false);
    std::erase_if(resident_, [&](const auto& resident) { return resident.get() == cluster; });
  }

  std::string describe_deadlock() const {
    size_t at_warp = 0, at_block = 0, at_cluster = 0;
    for (const auto& cluster : resident_) {
      at_cluster += cluster->barrier.waiting.size();
      for (const Block& block : cluster->blocks) {
        at_block += block.barrier.waiting.size();
        for (const Warp& warp : block.warps) at_warp += warp.barrier.waiting.size();
      }
    }
    using std::to_string;
    return "deadlock: " + to_string(awaiters_.size()) + " threads await a counter, " +
           to_string(at_cluster) + " a cluster barrier, " + to_string(at_block) +
           " a block barrier and " + to_string(at_warp) + " a warp barrier; " +
           to_string((clusters_ - admitted_) * launch_.cluster) + " blocks have not started";
  }

  // ---- What a kernel's thread calls, on its own stack.

  static Warp& warp_of(Thread& thread) { return thread.block->warps[thread.index / kWarp]; }

  void run_thread() {
    launch_.kernel->run(&machine_, launch_.arguments);
    Thread& thread = *running_;
    Barrier& of_cluster = thread.block->cluster->barrier;
    if (thread.cluster_phase == of_cluster.phase) --of_cluster.arrived;
    for (Barrier* barrier : {&warp_of(thread).barrier, &thread.block->barrier, &of_cluster}) {
      --barrier->expected;
      release_if_complete(*barrier);
    }
    thread.fiber.finish();
  }

  static bool release_if_complete(Barrier& barrier) {
    if (barrier.arrived < barrier.expected) return false;
    barrier.arrived = 0;
    ++barrier.phase;
    for (Thread* thread : barrier.waiting) thread->block->ready.push_back(thread);
    barrier.waiting.clear();
    return true;
  }

  void synchronize(Barrier& barrier, bool may_end_turn) {
    barrier.waiting.push_back(running_);
    ++barrier.arrived;
    if (release_if_complete(barrier) && may_end_turn) turn_over_ = random_below(2);
    running_->fiber.suspend();
  }

  unsigned shuffle(unsigned value, unsigned source_lane) {
    Warp& warp = warp_of(*running_);
    const uint64_t phase = warp.barrier.phase;
    auto& offers = warp.offers[phase % 2];
    offers[running_->index % kWarp] = {phase, value};
    synchronize(warp.barrier, false);
    return offers[source_lane].phase == phase ? offers[source_lane].value : ~0u;
  }

  void cluster_arrive() {
    if (running_->cluster_phase) fail("arrived at the cluster barrier twice without waiting");
    Barrier& barrier = running_->block->cluster->barrier;
    running_->cluster_phase = barrier.phase;
    ++barrier.arrived;
    release_if_complete(barrier);
  }

  void cluster_wait() {
    if (!running_->cluster_phase) fail("waited at the cluster barrier without arriving");
    Barrier& barrier = running_->block->cluster->barrier;
    const bool complete = running_->cluster_phase != barrier.phase;
    (complete ? running_->block->ready : barrier.waiting).push_back(running_);
    running_->cluster_phase.reset();
    running_->fiber.suspend();
  }

  void* peer_address(const void* local, unsigned rank) {
    const Block& block = *running_->block;
    if (rank >= launch_.cluster) fail("a peer's rank is outside the cluster");
    if (!block.memory->shared.covers(local)) fail("a peer address is not in shared memory");
    const auto offset = static_cast<const std::byte*>(local) - block.shared.data();
    return block.cluster->blocks[rank].shared.data() + offset;
  }

  void await(const unsigned* counter, unsigned count) {
    if (*counter >= count) return;
    awaiters_.push_back({running_, counter, count});
    running_->fiber.suspend();
  }

  void yield() {
    running_->block->ready.push_back(running_);
    turn_over_ = true;
    running_->fiber.suspend();
  }

  [[noreturn]] void fail(const std::string& reason) {
    fault_ = "block " + std::to_string(running_->block->index) + ", thread " +
             std::to_string(running_->index) + ": " + reason;
    turn_over_ = true;
    running_->fiber.finish();
  }

  void on_bad_access(const void* address) {
    if (!running_) return;
    for (const Block& block : running_->block->cluster->blocks) {
      if (!block.memory->shared.covers(address)) continue;
      const std::string whose = "the shared memory of block " + std::to_string(block.index);
      if (address < block.shared.data() || address >= block.shared.data() + block.shared.size()) {
        fail("an access is outside " + whose);
      }
      fail("touched " + whose +
           (block.barrier.expected ? " before it started" : " after it exited"));
    }
    fail("an access is outside any allocation");
  }

  const Launch& launch_;
  const unsigned clusters_;
  uint64_t random_state_;
  unsigned first_cluster_, cluster_stride_, admitted_ = 0;
  std::vector<std::unique_ptr<Cluster>> resident_;
  std::vector<Awaiter> awaiters_;
  const Block* straggler_ = nullptr;
  unsigned stall_end_ = 0;
  Thread* running_ = nullptr;
  bool turn_over_ = false;
  std::optional<std::string> fault_;

  Machine machine_{
      .thread_index = 0,
      .block_index = 0,
      .shared_memory = nullptr,
      .sync_block = [] { instance->synchronize(instance->running_->block->barrier, true); },
      .sync_warp = [] { instance->synchronize(warp_of(*instance->running_).barrier, false); },
      .shuffle = [](unsigned value, unsigned lane) { return instance->shuffle(value, lane); },
      .cluster_arrive = [] { instance->cluster_arrive(); },
      .cluster_wait = [] { instance->cluster_wait(); },
      .peer_address = [](const void* at,
                         unsigned rank) { return instance->peer_address(at, rank); },
      .await = [](const unsigned* counter, unsigned count) { instance->await(counter, count); },
      .yield = [] { instance->yield(); },
      .fail = [](const char* reason) { instance->fail(reason); },
  };
};

}  // namespace

std::optional<std::string> run_grid(const Launch& launch) { return Grid(launch).run(); }

}  // namespace gpusim
