// Small kernels, right and wrong, that show what the simulator catches. `mode` picks the mistake.
#include "primitives.cuh"

struct Arguments {
  u32* data;
  u32* counters;
  u32 mode;
  u32 threads;
};

DEVICE u32* tile() { return reinterpret_cast<u32*>(shared_memory()); }
DEVICE u32& own(const Arguments& a) { return a.data[block_index() * a.threads + thread_index()]; }

KERNEL(reverse_block, 1024, 1, Arguments) {
  tile()[thread_index()] = own(arguments);
  if (arguments.mode == 0) sync_block();
  if (arguments.mode == 1) sync_warp();
  own(arguments) = tile()[arguments.threads - 1 - thread_index()];
}

KERNEL(sum_warp, 256, 1, Arguments) {
  if (thread_index() >= 64) return;
  u32 sum = own(arguments);
  for (u32 mask = 1; mask < 32; mask *= 2) sum += shuffle_xor(sum, mask);
  sync_block();
  own(arguments) = sum;
}

KERNEL(swap_blocks, 256, 1, Arguments) {
  tile()[thread_index()] = own(arguments);
  if (arguments.mode != 1) cluster_arrive(), cluster_wait();
  own(arguments) = *peer_address(tile() + thread_index(), block_index() % 2 ^ 1);
  if (arguments.mode != 2) cluster_arrive(), cluster_wait();
}

// Each block adds its predecessor's row to its own, in the order of their tickets or indices.
KERNEL(running_sum, 256, 1, Arguments) {
  if (thread_index() == 0) {
    *tile() = arguments.mode == 2 ? block_index() : draw_ticket(arguments.counters);
    if (arguments.mode != 1) await(arguments.counters + 1, *tile());
  }
  sync_block();
  u32* word = arguments.data + *tile() * arguments.threads + thread_index();
  if (*tile() > 0) *word += *(word - arguments.threads);
  sync_block();
  if (thread_index() == 0) signal(arguments.counters + 1);
}

KERNEL(misbehave, 64, 1, Arguments) {
  switch (arguments.mode) {
    case 0:
      tile()[thread_index() + 1] = 0;
      break;
    case 1:
      *(tile() + thread_index() - 1) = 0;
      break;
    case 2:
      load_global<Cache::kNormal, 16>(arguments.data + 1);
      break;
    case 3:
      store_global<Cache::kL2, 8>(arguments.data + 1, {});
      break;
    case 4:
      thread_index() % 2 ? sync_block() : sync_warp();
      break;
    case 5:
      assume(thread_index() < 63);
      break;
    case 6:
      cluster_wait();
      break;
    case 7:
      arguments.data[thread_index() + 1] = 0;
      break;
  }
}

KERNEL(convert, 256, 1, Arguments) {
  u32& word = own(arguments);
  if (arguments.mode == 0) word = bit_cast<u32>(widen(Fp16{u16(word)}));
  if (arguments.mode == 1) word = pack_fp16(bit_cast<float>(word), 0.0f);
  if (arguments.mode == 2) word = reverse_bits(word);
}
