// The host twin of the kernels' primitives.cuh. It also checks what the hardware only assumes.
#pragma once

#include "machine.h"
#include "words.cuh"

namespace gpusim {

static const Machine* machine;

inline void require(bool fact, const char* otherwise) {
  if (!fact) machine->fail(otherwise);
}

inline bool aligned(const void* address, u64 bytes) {
  return reinterpret_cast<u64>(address) % bytes == 0;
}

template <class Arguments, void (*Body)(const Arguments&)>
void run(const Machine* running, const void* arguments) {
  machine = running;
  Body(*static_cast<const Arguments*>(arguments));
}

inline u32 round_to_fp16(float value) {
  const u32 sign = bit_cast<u32>(value) >> 16 & 0x8000u;
  const float size = __builtin_fabsf(value);
  if (value != value) return 0x7fffu;
  if (size >= 65520.0f) return sign | 0x7c00u;
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  if (size < 0x1p-14f) return sign | (bit_cast<u32>(size + 0.5f) - bit_cast<u32>(0.5f));
  const u32 bits = bit_cast<u32>(size * 0x1p-112f);
  return sign | (bits + 0xfffu + (bits >> 13 & 1)) >> 13;
}

}  // namespace gpusim

#define DEVICE inline
#define DEVICE_CALL inline
#define GPUSIM_BODY(symbol) symbol##_body
#define KERNEL(symbol, threads, blocks_per_multiprocessor, Arguments)               \
  static void GPUSIM_BODY(symbol)(const Arguments&);                                \
  extern "C" __attribute__((visibility("default"))) const gpusim::Kernel symbol = { \
      gpusim::run<Arguments, GPUSIM_BODY(symbol)>, threads, sizeof(Arguments)};     \
  static void GPUSIM_BODY(symbol)(const Arguments& arguments)

DEVICE u32 thread_index() { return gpusim::machine->thread_index; }
DEVICE u32 thread_index_again() { return thread_index(); }
DEVICE u32 block_index() { return gpusim::machine->block_index; }
DEVICE void assume(bool fact) { gpusim::require(fact, "an assumption is false"); }

template <class T>
DEVICE T* opaque(T* address) {
  return address;
}

// Launches never overlap here, and there is no L2.
DEVICE void follow_earlier_kernels(bool) {}
DEVICE void prefetch_to_l2(const char*, u32) {}
DEVICE void prefetch_line_to_l2(const char*) {}

DEVICE void discard_line(void* address) {
  gpusim::require(gpusim::aligned(address, 128), "a discarded line is misaligned");
  __builtin_memset(address, 0xff, 128);
}

DEVICE void sync_block() { gpusim::machine->sync_block(); }
DEVICE void sync_warp() { gpusim::machine->sync_warp(); }
DEVICE u32 shuffle_xor(u32 value, u32 mask) {
  return gpusim::machine->shuffle(value, (thread_index() ^ mask) % 32);
}

DEVICE unsigned char* shared_memory() { return gpusim::machine->shared_memory; }

DEVICE void cluster_arrive() { gpusim::machine->cluster_arrive(); }
DEVICE void cluster_arrive_after(u32) { cluster_arrive(); }
DEVICE void cluster_wait() { gpusim::machine->cluster_wait(); }

template <class T>
DEVICE T* peer_address(T* local, u32 rank) {
  return static_cast<T*>(gpusim::machine->peer_address(local, rank));
}

// Both yield, so that the block with the next ticket can overtake, and an early signal shows.
DEVICE u32 draw_ticket(u32* counter) {
  const u32 ticket = (*counter)++;
  gpusim::machine->yield();
  return ticket;
}

DEVICE void signal(u32* counter) {
  ++*counter;
  gpusim::machine->yield();
}

DEVICE u32 peek(const u32* counter) { return *counter; }
DEVICE void acquire() {}
DEVICE void await(const u32* counter, u32 count) { gpusim::machine->await(counter, count); }

template <Cache Policy, int Bytes>
DEVICE Bits<Bytes> load_global(const void* address) {
  gpusim::require(gpusim::aligned(address, Bytes), "a load from global memory is misaligned");
  return *static_cast<const Bits<Bytes>*>(address);
}

template <int Bytes>
DEVICE Bits<Bytes> load_unchanging(const void* address, u32 wanted) {
  return wanted ? load_global<Cache::kNormal, Bytes>(address) : Bits<Bytes>{};
}

template <Cache Policy, int Bytes>
DEVICE void store_global(void* address, Bits<Bytes> bits) {
  gpusim::require(gpusim::aligned(address, Bytes), "a store to global memory is misaligned");
  *static_cast<Bits<Bytes>*>(address) = bits;
}

template <bool Streaming, int Bytes>
DEVICE void store_if(u32 wanted, void* address, Bits<Bytes> bits) {
  if (wanted) store_global<Cache::kNormal, Bytes>(address, bits);
}

// As wrong as the hardware's may be.
DEVICE float rough_reciprocal(float value) { return bit_cast<float>(bit_cast<u32>(1 / value) ^ 1); }

DEVICE float multiply_add(float a, float b, float c) { return static_cast<double>(a) * b + c; }
DEVICE double multiply_add(double a, double b, double c) { return __builtin_fma(a, b, c); }
DEVICE u32 multiply_high(u32 a, u32 b) { return u64{a} * b >> 32; }
DEVICE u64 multiply_high(u64 a, u64 b) { return static_cast<unsigned __int128>(a) * b >> 64; }

DEVICE u32 reverse_bits(u32 value) {
  value = (value & 0x55555555u) << 1 | (value >> 1 & 0x55555555u);
  value = (value & 0x33333333u) << 2 | (value >> 2 & 0x33333333u);
  value = (value & 0x0f0f0f0fu) << 4 | (value >> 4 & 0x0f0f0f0fu);
  return __builtin_bswap32(value);
}

DEVICE auto on_circle(double turns) {
  struct {
    double x, y;
  } point;
  point.x = __builtin_cosl(6.283185307179586476925286766559L * turns);
  point.y = __builtin_sinl(6.283185307179586476925286766559L * turns);
  return point;
}

template <class Number>
DEVICE Number larger_real(Number a, Number b) {
  return a > b || a != a ? a : b;
}

DEVICE i32 round_to_integer(double value) {
  if (value != value) return 0;
  return __builtin_rint(value < -0x1p31 ? -0x1p31 : value > 0x1p31 - 1 ? 0x1p31 - 1 : value);
}

DEVICE u16 pack_e4m3(float low, float high) {
  return round_to_e4m3(low) | round_to_e4m3(high) << 8;
}

class Carry {
 public:
  u32 start_sum(u32 a, u32 b) { return keep(u64{a} + b); }
  u32 sum(u32 a, u32 b) { return keep(u64{a} + b + flag_); }
  u32 end_sum(u32 a, u32 b) const { return a + b + flag_; }
  u32 start_difference(u32 a, u32 b) { return keep(u64{a} - b); }
  u32 difference(u32 a, u32 b) { return keep(u64{a} - b - flag_); }
  u32 end_difference(u32 a, u32 b) const { return a - b - flag_; }

  template <bool Continues>
  void add_product(u32& low, u32& high, u32 a, u32 b) {
    low = Continues ? sum(low, a * b) : start_sum(low, a * b);
    high = sum(high, multiply_high(a, b));
  }

 private:
  u32 keep(u64 result) {
    flag_ = result >> 32 & 1;
    return static_cast<u32>(result);
  }

  u32 flag_ = 0;
};

DEVICE float widen(Fp16 value) {
  const u32 size = (value.bits & 0x7fffu) << 13;
  const bool finite = (value.bits & 0x7c00u) != 0x7c00u;
  const float wide =
      finite ? bit_cast<float>(size) * 0x1p112f : bit_cast<float>(size | 0xffu << 23);
  return value.bits & 0x8000u ? -wide : wide;
}

DEVICE u32 pack_fp16(float low, float high) {
  return gpusim::round_to_fp16(low) | gpusim::round_to_fp16(high) << 16;
}

DEVICE u32 pack_bf16(float low, float high) {
  return round_to_bf16(low) | round_to_bf16(high) << 16;
}
