// How the planner describes a kernel: constants that specialise it, and its run-time arguments.
//
// A kernel runs one to five phases. In a phase, a block holds a tile of lanes, and each lane is
// one short transform. A lane is computed in rounds: every thread takes butterflies of one radix
// into registers, and the rounds exchange values through shared memory.
#pragma once

#include "words.cuh"

constexpr u32 kMaxPhases = 5;
constexpr u32 kMaxRounds = 16;
constexpr u32 kMaxDimensions = 32;     // a launch has at most 2^30 lanes
constexpr u32 kRuntimeDimensions = 7;  // the counts and strides of any others are constants
constexpr i64 kRuntime = -(1l << 62);  // the value is among the arguments
constexpr u64 kNoTable = ~0ull;        // any other table is a byte offset into the plan's tables

PORTABLE constexpr u32 common_divisor(u32 a, u32 b) {
  return b == 0 ? a : common_divisor(b, a % b);
}

// Where value `element` of a lane lies in shared memory. The padding avoids bank conflicts.
struct Layout {
  u32 pitch = 0;
  u32 period = 0;
  u32 pad = 0;
};

PORTABLE constexpr u32 padded(Layout layout, u32 element) {
  return layout.pad == 0 ? element : element + element / layout.period * layout.pad;
}

// The twiddles between two passes: w^(element * prefix). A table has a column for each prefix.
struct Factors {
  u64 table = kNoTable;
  u64 coarse_table = kNoTable;  // if present, prefix = coarse * columns + fine
  u32 columns = 0;
  u32 coarse_columns = 0;
  bool every_element = false;  // a row an element; else a row a butterfly, then the power rows
  bool rows_adjacent = false;  // stored so that threads along a lane read neighbours
  bool as_twiddles = false;    // one column, in the larger form that makes a product cheaper
};

// A butterfly of radix r needs w^1 to w^(r-1). Tables hold only w^1 to w^(low-1) and the powers of
// w^low, since a product costs less than a load.
PORTABLE constexpr u32 low_powers(u32 radix) {
  u32 low = radix < 4 ? radix : 4;
  while (low * low < radix) ++low;
  return low;
}

PORTABLE constexpr u32 power_rows(u32 radix) {
  return low_powers(radix) - 1 + (radix - 1) / low_powers(radix);
}

PORTABLE constexpr u32 power_of_row(u32 radix, u32 row) {
  const u32 low = low_powers(radix);
  return row + 1 < low ? row + 1 : (row + 2 - low) * low;
}

// The same for the FFT's own twiddles, where a power of two needs only w^(2^row).
PORTABLE constexpr bool is_binary(u32 radix) { return (radix & (radix - 1)) == 0; }

PORTABLE constexpr u32 log2_of(u32 power) { return power < 2 ? 0 : 1 + log2_of(power / 2); }

PORTABLE constexpr u32 twiddle_rows(u32 radix) {
  return is_binary(radix) ? log2_of(radix) : power_rows(radix);
}

PORTABLE constexpr u32 twiddle_power(u32 radix, u32 row) {
  return is_binary(radix) ? 1u << row : power_of_row(radix, row);
}

// Stockham's rounds sort a lane as they go. Rounds that write where they read reverse its bits
// instead: they leave it in bit-reversed order, or must find it so.
enum class Order { kSorted, kToReversed, kFromReversed };

// A round of radix 1 only moves values, so that short lanes reach global memory in long runs.
struct Round {
  u32 radix = 1;
  u32 butterflies = 1;  // in a lane
  u32 columns = 1;      // consecutive threads walk this many lanes, then along the lanes
  u32 read_span = 1;    // the distance between a butterfly's inputs
  u32 write_span = 1;
  u32 done = 1;   // the product of the radices that a cyclic transform has behind it
  u32 below = 1;  // in a lane of several axes, the product of those faster than this round's
  u32 reversed_bits = 0;  // a staging round finds its element in shared memory at this reversal
  Order order = Order::kSorted;
  u32 cosets = 0;  // if not 0, its twiddles take in a twist: one for each of that many filters
  bool inverse = false;
  bool inner = false;      // also does the stages inside each vector
  bool turn = false;       // goes on to multiply by a spectrum and to begin the inverse
  bool by_matrix = false;  // applies a Hadamard matrix, though its radix is a power of two
  u64 table = kNoTable;
  u64 turn_table = kNoTable;
  u64 gather = kNoTable;  // Rader's permutations, applied to shared memory
  u64 scatter = kNoTable;
  Factors carried{};  // an FFT's twiddles take in those between passes: a row a twiddle row
  Factors before{};
  Factors after{};
  Layout written{};
};

// The first of a butterfly's elements; the others follow at multiples of `span`.
PORTABLE constexpr u32 first_element(u32 butterfly, u32 butterflies, u32 radix, u32 span) {
  return span >= butterflies ? butterfly : butterfly / span * span * radix + butterfly % span;
}

struct Place {
  u32 lane, butterfly;
};

// A round's butterflies are numbered across the tile, and dealt to the threads in turn.
PORTABLE constexpr Place place_of(u32 item, u32 lanes, u32 columns, u32 butterflies) {
  if (columns >= lanes) return {item % lanes, item / lanes};
  const u32 rest = item / columns;
  return {item % columns + rest / butterflies * columns, rest % butterflies};
}

enum class Format {
  kPlain,
  kReal,       // real numbers stand for complex ones
  kPaired,     // two real numbers make a complex one, and are aligned only as real numbers
  kSplit,      // the same, but the two lie a stride apart
  kMirrored,   // bins are combined with their mirror images as they are read
  kHermitian,  // only the first half of a spectrum of length `limit` is stored
  kOneSided,   // the same half stands for both, which is right for the result's real part alone
  kHandoff,    // the other phase's shared memory
};

PORTABLE constexpr bool rebuilds_bins(Format format) {
  return format == Format::kMirrored || format == Format::kHermitian || format == Format::kOneSided;
}

// One end of a phase. Lanes are numbered by mixed-radix digits, one a dimension. A digit moves
// the address by a stride, or else the position along the transformed axis.
struct Access {
  Format format = Format::kPlain;
  Cache cache = Cache::kNormal;
  bool dense = false;       // a round of radix 1 finds the whole tile contiguous, in its own order
  bool in_slots = false;    // the batch digit is replaced by a slot of scratch rows
  u32 discarded_lines = 0;  // that a tile is the last to read, and L2 need not write back
  i64 stride = 1;           // between positions, in values
  u32 step = 1;             // the positions between a lane's values, which may be vectors
  u32 limit = 0;            // if not 0, positions from here on read as zero and are not written
  bool odd_limit = false;   // the last split pair below the limit has only its first number
  u32 bins = 0;             // if not 0, only these many of a real signal's bins are in memory
  bool real_bins = false;   // and they have no imaginary parts
  i64 column_stride = 0;    // in a phase that has idle columns
  u32 reversed_bits = 0;
  bool reversed_rows = false;  // so a lane is a row, which a staging round puts in order
  bool by_warp = false;        // a butterfly is a run of memory, and a warp moves its runs together
  bool admits = false;         // it is the caller's input, whose integers need not be reduced
  bool filtered = false;       // each position is multiplied by that bin of the caller's spectrum
  bool programmed = false;     // a pipeline's formulas stand for memory
  u32 axis = 0;                // and know this phase's axis by that number
  bool in_pieces = false;      // they reduce the last round's results where those are
  u64 chirp = kNoTable;        // a factor for each position
  i64 strides[kMaxDimensions] = {};  // in elements
  u32 positions[kMaxDimensions] = {};
};

// How a modular turn applies a bin. The bins of an incomplete transform are pairs, and the last
// three are all that an elementwise plan does.
enum class Product { kPlain, kPairs, kTimes, kPlus, kMinus };

// What a turn multiplies by: a table, or else the caller's spectra.
struct Spectrum {
  u64 table = kNoTable;
  u32 prefix_step = 0;
  u32 element_step = 1;
  u32 length = 0;           // of each of the caller's spectra, if there are several
  u32 mirror = 0;           // a real signal's length: bins past half of it mirror those before
  u32 stride = 1;           // that many of the caller's spectra are interleaved
  bool programmed = false;  // a pipeline's formula stands for the product
  u32 axis = 0;             // by which that formula knows the phase's axis
  Product product = Product::kPlain;
  u32 reversed_bits = 0;      // of the bins' order in the caller's spectra
  u64 pair_table = kNoTable;  // the powers of the root, for a product of pairs
};

// A real signal is transformed as `pairs` complex numbers. Their spectrum and the signal's follow
// from each other bin by bin, from bins k and `pairs` - k. A phase does that as it reads, if its
// input is `kMirrored`, and otherwise in its last round.
struct Mirror {
  u32 pairs = 0;
  bool inverse = false;
  u64 table = kNoTable;
  u64 coarse_table = kNoTable;  // if present, k = coarse * kFineMirrors + fine
};

constexpr u32 kFineMirrors = 1 << 14;

// A folded phase ends a real signal's transform with no such step. Its lanes are twice as long, and
// cover half of the `bins` found so far. Even elements are a bin's values, and odd ones those of
// its mirror image. The last round is the first to mix the two, and untangles them as it starts.
PORTABLE constexpr u32 folded_bin(u32 bin, u32 element, u32 bins) {
  return element % 2 == 0 || bin == 0 ? bin : bins - bin;
}

// A phase reads the results of the one before transposed, from the shared memory of its cluster.
struct Handoff {
  u32 blocks = 1;
  u32 lanes = 0;             // of the first phase, in each block
  u32 length = 0;            // of each of those lanes
  u32 partners = 0;          // the lanes that belong to one transform
  u32 columns = 1;           // transforms whose lanes take turns in the first phase
  bool interleaved = false;  // and in the second phase too
  Format format = Format::kPlain;
  Mirror mirror{};  // if it has pairs, the first phase leaves their spectrum, and this one combines
  Layout layout{};
};

// Where a lane of the second phase starts: a lane of the first, and the element in it.
struct Source {
  u32 lane, element;
};

PORTABLE constexpr Source handed_from(Handoff from, u32 lane) {
  if (from.interleaved) return {lane % from.columns, lane / from.columns};
  return {lane / from.length * (from.columns > 1 ? 1 : from.partners), lane % from.length};
}

// A phase that reads columns sees its input as matrices, and asks L2 for them in bands that are
// wider than its tiles. A strip is one row of a band.
struct Bands {
  u32 rows = 0;
  u32 lanes = 0;  // that one matrix makes
  u64 pitch = 0;  // in bytes
  u32 ahead = 0;  // in strips
};

constexpr u32 kSectorBytes = 32, kLineBytes = 128, kBandBytes = 512;
constexpr u32 kVectorBytes = 16;  // the most that one load or store moves for a thread
constexpr u32 kBankBytes = 128;   // what shared memory serves at once
constexpr u32 kWarp = 32;

// Two blocks that each write part of a sector slow memory down by half. So where the output's rows
// do not start on sectors, neighbouring tiles share a few columns, and each sector goes to the tile
// that has its first value.
struct Overlap {
  u32 columns = 0;  // one fewer than a sector holds
  u32 band = 0;     // if not 0, the clusters' bands of that many columns overlap instead
};

struct Phase {
  u32 threads = 0;
  u32 lanes = 0;
  u32 group_lanes = 0;  // the lanes of a tile, of a cluster, or of one trailing transform
  bool ragged = false;  // the group's tiles hold more lanes than it has
  u32 entry_tiles = 0;  // if not 0, the batch's entries have that many tiles each, and take turns
  u32 dimensions = 0;   // the last one is the batch
  i64 counts[kMaxDimensions] = {};
  u32 prefixes[kMaxDimensions] = {};      // each digit's weight in the frequency found so far
  u32 filter_steps[kMaxDimensions] = {};  // and in the number of the filter, or of the prime
  u32 prime_steps[kMaxDimensions] = {};
  u32 prefix_run = 1;  // that many neighbouring lanes share each frequency
  u32 columns = 0;     // if not 0, a count was rounded up from this, and the further lanes are idle
  u32 column_steps[kMaxDimensions] = {};
  Overlap overlap{};
  Access input{};
  Access output{};
  bool folded = false;
  bool scaled = false;
  bool reduces = false;  // brings residues below the prime, and divides integers by 2^halvings
  u32 halvings = 0;
  u32 aside = 0;  // where Rader's element 0 waits in shared memory
  Spectrum spectrum{};
  Mirror mirror{};
  Handoff handoff{};
  Bands bands{};
  u32 round_count = 0;
  Round rounds[kMaxRounds] = {};
};

// The lanes from one tile to the next.
PORTABLE constexpr u32 tile_step(const Phase& phase) {
  return phase.lanes - (phase.overlap.band == 0 ? phase.overlap.columns : 0);
}

struct Endpoint {
  void* data;
  i64 stride;
  i64 strides[kRuntimeDimensions];
};

struct PhaseArguments {
  Endpoint input, output;
  double scale;
  float single_scale;
  u32 lanes;
  u32 counts[kRuntimeDimensions];
};

struct alignas(16) Prime {
  u64 value;
  u64 inverse;     // modulo 2^64, for Montgomery products
  u64 turn_scale;  // 1/N, times the Montgomery radix twice, or once for doubles
  u64 one, radix;  // 1 and the Montgomery radix, each times that radix
  u64 twice;       // as a product, 32-bit kernels would not fuse it into a minimum
  double reciprocal = 0;
  u64 thrice = 0;
};

// Counts round the batch: the launch's batch b starts at entry (first + b * step) % count.
struct Cycle {
  u32 first, step, count;
};

// Block b asks L2 for `bytes` of the input, `distance` past its own share.
struct Prefetch {
  u64 distance, end;
  u32 bytes;
};

struct Arguments {
  const unsigned char* tables;
  const void* spectra;
  u32* counters;
  u64 table_stride;  // from one prime's tables to the next; each starts with its Prime
  Prime prime;
  Cycle primes, filters;
  Prefetch prefetch;
  u32 groups, lag, slots;  // of a trailing launch. Otherwise the groups are the batch
  u32 prime_run;           // if not 0, that many of its groups share each prime, and go in a row
  u32 fills_card;          // the grid has a block for every place
  PhaseArguments phases[kMaxPhases];
};
