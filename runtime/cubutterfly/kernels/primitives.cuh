// Every instruction that only the hardware has. The simulator swaps this file for its host twin.
#pragma once

#include "words.cuh"

#define DEVICE __device__ __forceinline__
#define DEVICE_CALL __device__ __noinline__
#define KERNEL(symbol, threads, blocks_per_multiprocessor, Arguments)              \
  extern "C" __global__ void __launch_bounds__(threads, blocks_per_multiprocessor) \
      symbol(const __grid_constant__ Arguments arguments)

// Grids and blocks have one dimension.
DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 block_index() { return blockIdx.x; }
DEVICE void assume(bool fact) { __builtin_assume(fact); }

// What follows from this is computed anew, rather than kept in registers from earlier.
DEVICE u32 thread_index_again() {
  u32 index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index)::"memory");
  return index;
}

// Hides how an address was computed, so that constant offsets from it cost no arithmetic.
template <class T>
DEVICE T* opaque(T* address) {
  asm("" : "+l"(address));
  return address;
}

// A kernel may be launched while the one before it still runs, and so must start with this.
// The next kernel's blocks take any free places, and would crowd on multiprocessors that this one
// leaves idle. So they may only come early if it fills the card.
DEVICE void follow_earlier_kernels(bool fills_card) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (fills_card) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// A hint. It covers the part of the range that is aligned to 16 bytes.
DEVICE void prefetch_to_l2(const char* start, u32 bytes) {
#if __CUDA_ARCH__ >= 900
  const u32 skipped = -reinterpret_cast<u64>(start) % 16;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start + skipped),
               "r"((bytes - skipped) / 16 * 16));
#endif
}

DEVICE void prefetch_line_to_l2(const char* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Lets L2 drop an aligned line without writing it back. Its contents are then undefined.
DEVICE void discard_line(void* address) {
#if __CUDA_ARCH__ >= 800
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(address) : "memory");
#endif
}

DEVICE void sync_block() { __syncthreads(); }
DEVICE void sync_warp() { __syncwarp(); }

// The value of the thread whose number differs by that mask. The whole warp must call it.
DEVICE u32 shuffle_xor(u32 value, u32 mask) { return __shfl_xor_sync(~0u, value, mask); }

DEVICE unsigned char* shared_memory() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return bytes;
}

// Every thread of the cluster arrives, and later waits. This publishes the block's own shared
// memory only, which spares the fence that a plain arrival puts on all of the GPU's memory.
DEVICE void cluster_arrive() {
#if __CUDACC_VER_MAJOR__ >= 13
  asm volatile(
      "fence.release.sync_restrict::shared::cta.cluster;\n"
      "barrier.cluster.arrive.relaxed;" ::
          : "memory");
#else
  asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
}

// Arrives once the loads from other blocks that `witness` was computed from have come back. A
// branch on the value holds the thread until then, and costs far less than a fence.
DEVICE void cluster_arrive_after(u32 witness) {
#if __CUDACC_VER_MAJOR__ >= 13
  asm volatile(
      "{ .reg .pred p; setp.eq.u32 p, %0, 0x9e3779b9; @p nanosleep.u32 0; }\n"
      "barrier.cluster.arrive.relaxed;" ::"r"(witness)
      : "memory");
#else
  cluster_arrive();
#endif
}

DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The same place in the shared memory of another block of the cluster.
template <class T>
DEVICE T* peer_address(T* local, u32 rank) {
  return static_cast<T*>(__cluster_map_shared_rank(local, rank));
}

// For thread 0. With a uniform address, the compiler would share the addition out over the warp,
// and wait for its result at once.
DEVICE u32 draw_ticket(u32* counter) {
  u32 thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return atomicAdd(counter + thread, 1u);
}

// After a block barrier, publishes the block's writes to whoever awaits the counter.
DEVICE void signal(u32* counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

// Reads a counter without waiting for the result. Before relying on it, call `acquire`.
DEVICE u32 peek(const u32* counter) {
  u32 seen;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
  return seen;
}

DEVICE void acquire() {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
  asm volatile("fence.acquire.gpu;" ::: "memory");
#else
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
}

DEVICE void await(const u32* counter, u32 count) {
  u32 seen;
  do {
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
  } while (seen < count);
}

#define GLOBAL_LOAD(op)                                                                           \
  if constexpr (Bytes == 1) {                                                                     \
    u16 byte;                                                                                     \
    asm volatile(op ".u8 %0, [%1];" : "=h"(byte) : "l"(address));                                 \
    bits.word[0] = static_cast<u8>(byte);                                                         \
  } else if constexpr (Bytes == 2) {                                                              \
    asm volatile(op ".b16 %0, [%1];" : "=h"(bits.word[0]) : "l"(address));                        \
  } else if constexpr (Bytes == 4) {                                                              \
    asm volatile(op ".b32 %0, [%1];" : "=r"(bits.word[0]) : "l"(address));                        \
  } else if constexpr (Bytes == 8) {                                                              \
    asm volatile(op ".v2.b32 {%0, %1}, [%2];"                                                     \
                 : "=r"(bits.word[0]), "=r"(bits.word[1])                                         \
                 : "l"(address));                                                                 \
  } else {                                                                                        \
    asm volatile(op ".v4.b32 {%0, %1, %2, %3}, [%4];"                                             \
                 : "=r"(bits.word[0]), "=r"(bits.word[1]), "=r"(bits.word[2]), "=r"(bits.word[3]) \
                 : "l"(address));                                                                 \
  }

// The address is aligned to `Bytes`, here and in `store_global`.
template <Cache Policy, int Bytes>
DEVICE Bits<Bytes> load_global(const void* address) {
  Bits<Bytes> bits;
  if constexpr (Policy == Cache::kStreaming) {
    GLOBAL_LOAD("ld.global.cs")
  } else if constexpr (Policy == Cache::kL2) {
    GLOBAL_LOAD("ld.global.cg")
  } else {
    GLOBAL_LOAD("ld.global")
  }
  return bits;
}

// Guards an instruction by that operand. A branch would keep the compiler from sharing the work
// that neighbouring accesses have in common.
#define IF_WANTED(operand, instruction) \
  "{ .reg .pred p; setp.ne.u32 p, %" #operand ", 0; @p " instruction "; }"

// Of memory that this kernel does not write, so the compiler may merge it with others, or drop it.
// What is not wanted is zero.
template <int Bytes>
DEVICE Bits<Bytes> load_unchanging(const void* address, u32 wanted) {
  Bits<Bytes> bits{};
  auto& word = bits.word;
  if constexpr (Bytes == 1) {
    u16 byte = 0;
    asm(IF_WANTED(2, "ld.global.u8 %0, [%1]") : "+h"(byte) : "l"(address), "r"(wanted));
    word[0] = static_cast<u8>(byte);
  } else if constexpr (Bytes == 2) {
    asm(IF_WANTED(2, "ld.global.b16 %0, [%1]") : "+h"(word[0]) : "l"(address), "r"(wanted));
  } else if constexpr (Bytes == 4) {
    asm(IF_WANTED(2, "ld.global.b32 %0, [%1]") : "+r"(word[0]) : "l"(address), "r"(wanted));
  } else if constexpr (Bytes == 8) {
    asm(IF_WANTED(3, "ld.global.v2.b32 {%0, %1}, [%2]")
        : "+r"(word[0]), "+r"(word[1])
        : "l"(address), "r"(wanted));
  } else {
    asm(IF_WANTED(5, "ld.global.v4.b32 {%0, %1, %2, %3}, [%4]")
        : "+r"(word[0]), "+r"(word[1]), "+r"(word[2]), "+r"(word[3])
        : "l"(address), "r"(wanted));
  }
  return bits;
}

#define GLOBAL_STORE(op)                                                                 \
  if constexpr (Bytes == 1) {                                                            \
    asm volatile(op ".u8 [%0], %1;" ::"l"(address), "h"(u16{bits.word[0]}));             \
  } else if constexpr (Bytes == 2) {                                                     \
    asm volatile(op ".b16 [%0], %1;" ::"l"(address), "h"(bits.word[0]));                 \
  } else if constexpr (Bytes == 4) {                                                     \
    asm volatile(op ".b32 [%0], %1;" ::"l"(address), "r"(bits.word[0]));                 \
  } else if constexpr (Bytes == 8) {                                                     \
    asm volatile(op ".v2.b32 [%0], {%1, %2};" ::"l"(address), "r"(bits.word[0]),         \
                 "r"(bits.word[1]));                                                     \
  } else {                                                                               \
    asm volatile(op ".v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(bits.word[0]), \
                 "r"(bits.word[1]), "r"(bits.word[2]), "r"(bits.word[3]));               \
  }

template <Cache Policy, int Bytes>
DEVICE void store_global(void* address, Bits<Bytes> bits) {
  if constexpr (Policy == Cache::kStreaming) {
    GLOBAL_STORE("st.global.cs")
  } else if constexpr (Policy == Cache::kL2) {
    GLOBAL_STORE("st.global.cg")
  } else {
    GLOBAL_STORE("st.global")
  }
}

#define GUARDED_STORE(op)                                                                        \
  if constexpr (Bytes == 1) {                                                                    \
    asm volatile(IF_WANTED(0, op ".u8 [%1], %2")::"r"(wanted), "l"(address), "h"(u16{word[0]})); \
  } else if constexpr (Bytes == 2) {                                                             \
    asm volatile(IF_WANTED(0, op ".b16 [%1], %2")::"r"(wanted), "l"(address), "h"(word[0]));     \
  } else if constexpr (Bytes == 4) {                                                             \
    asm volatile(IF_WANTED(0, op ".b32 [%1], %2")::"r"(wanted), "l"(address), "r"(word[0]));     \
  } else if constexpr (Bytes == 8) {                                                             \
    asm volatile(IF_WANTED(0, op ".v2.b32 [%1], {%2, %3}")::"r"(wanted), "l"(address),           \
                 "r"(word[0]), "r"(word[1]));                                                    \
  } else {                                                                                       \
    asm volatile(IF_WANTED(0, op ".v4.b32 [%1], {%2, %3, %4, %5}")::"r"(wanted), "l"(address),   \
                 "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]));                        \
  }

template <bool Streaming, int Bytes>
DEVICE void store_if(u32 wanted, void* address, Bits<Bytes> bits) {
  const auto& word = bits.word;
  if constexpr (Streaming) {
    GUARDED_STORE("st.global.cs")
  } else {
    GUARDED_STORE("st.global")
  }
}

// Within one unit in the last place, if neither number is subnormal.
DEVICE float rough_reciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

DEVICE float multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }
DEVICE double multiply_add(double a, double b, double c) { return __fma_rn(a, b, c); }
DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
DEVICE u32 reverse_bits(u32 value) { return __brev(value); }

// The cosine and the sine of that share of a whole turn.
DEVICE double2 on_circle(double turns) {
  double2 point;
  sincospi(2 * turns, &point.y, &point.x);
  return point;
}

// NaN wins.
DEVICE double larger_real(double a, double b) { return a > b || a != a ? a : b; }
DEVICE float larger_real(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

// To nearest even, and saturating. NaN gives 0.
DEVICE i32 round_to_integer(float value) { return __float2int_rn(value); }
DEVICE i32 round_to_integer(double value) { return value != value ? 0 : __double2int_rn(value); }

DEVICE u16 pack_e4m3(float low, float high) {
#if __CUDA_ARCH__ >= 890
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return round_to_e4m3(low) | round_to_e4m3(high) << 8;
#endif
}

#define CARRY_STEP(name, op)                                             \
  DEVICE u32 name(u32 a, u32 b) {                                        \
    u32 result;                                                          \
    asm volatile(op ".u32 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b)); \
    return result;                                                       \
  }

// The carry flag. A chain is all sums or all differences, and one ends before the next starts.
struct Carry {
  CARRY_STEP(start_sum, "add.cc")
  CARRY_STEP(sum, "addc.cc")
  CARRY_STEP(end_sum, "addc")
  CARRY_STEP(start_difference, "sub.cc")
  CARRY_STEP(difference, "subc.cc")
  CARRY_STEP(end_difference, "subc")

  // Adds a b to two words, with the flag if the chain `Continues`.
  template <bool Continues>
  DEVICE void add_product(u32& low, u32& high, u32 a, u32 b) {
    if constexpr (Continues) {
      asm volatile("madc.lo.cc.u32 %0, %1, %2, %0;" : "+r"(low) : "r"(a), "r"(b));
    } else {
      asm volatile("mad.lo.cc.u32 %0, %1, %2, %0;" : "+r"(low) : "r"(a), "r"(b));
    }
    asm volatile("madc.hi.cc.u32 %0, %1, %2, %0;" : "+r"(high) : "r"(a), "r"(b));
  }
};

DEVICE float widen(Fp16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

// Both round to nearest even, and put `low` in the low half.
DEVICE u32 pack_fp16(float low, float high) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
  asm("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %2; cvt.rn.f16.f32 h, %1; mov.b32 %0, {l, h}; }"
      : "=r"(pair)
      : "f"(high), "f"(low));
#endif
  return pair;
}

DEVICE u32 pack_bf16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return round_to_bf16(low) | round_to_bf16(high) << 16;
#endif
}
