// A recipe gives any entry of a table from its index, so the host can follow it in a loop and the
// GPU with a thread for every few entries. It draws on seeds, which the host computes.
#pragma once

#include "table_fields.cuh"

namespace table {

// Any power of a root of unity in one product, from two seeds of about sqrt(order) entries.
struct Powers {
  u64 fine = 0, coarse = 0;
  u32 order = 1;
  u32 shift = 0;  // exponent = coarse << shift | fine
};

// Entry i, where w is the root and T(n) = n (n - 1) / 2.
enum class Pattern {
  kCopy,          // source[i], a 32-bit word
  kListed,        // w^source[i]
  kGrid,          // w^(source[row] * column * step)
  kStage,         // w^((column + lap * columns) * step + source[row]); each lap is a whole grid
  kChirp,         // w^T(i)
  kWrappedChirp,  // w^T(d), where d is i or else i - count, if -rows < d < columns; else 0
  kButterflies,   // a Stockham stage of the transform of `source`, for bin row + column * rows
};

// A grid's row takes twist^(constant + column * slope).
struct RowTwist {
  u32 constant = 0, slope = 0;
};

PORTABLE u32 reversal(u32 number, u32 count) {
  u32 reversed = 0;
  for (; count > 1; count /= 2, number /= 2) reversed = 2 * reversed + number % 2;
  return reversed;
}

template <class Field>
struct Recipe {
  Pattern pattern = Pattern::kGrid;
  Form form = Form::kFactor;
  u32 count = 0;
  u64 source = 0;  // a byte offset: into scratch for kButterflies, and otherwise into the seeds
  u64 target = 0;  // into scratch for kUnrounded, and otherwise into the tables
  Powers root{};
  bool inverse = false;  // takes 1 / w for w
  u32 rows = 1, columns = 1;
  bool rows_adjacent = false;
  bool reversed = false;  // the columns are in bit-reversed order
  u32 step = 1;
  u32 radix = 1, done = 1;  // of this stage, and of all before it
  // If its order is not 0, an entry also takes a power of this: in a grid as its row's `RowTwist`
  // says, and otherwise by its index.
  Powers twist{.order = 0};
  u64 row_twists = 0;
  bool scaled = false;
  typename Field::Element scale{};
  Field field{};
  u32 first_block = 0;  // of its launch
};

struct Memory {
  unsigned char* tables;
  const unsigned char* seeds;
  unsigned char* scratch;
};

template <class T>
PORTABLE T read(const unsigned char* base, u64 offset, u64 index) {
  return reinterpret_cast<const T*>(base + offset)[index];
}

template <class Field, class Element = typename Field::Element>
PORTABLE Element power_of(const Field& field, const Powers& root, const Memory& memory,
                          u64 exponent) {
  return field.multiply(
      read<Element>(memory.seeds, root.coarse, exponent >> root.shift),
      read<Element>(memory.seeds, root.fine, exponent & ((1u << root.shift) - 1)));
}

template <class Field, class Element = typename Field::Element>
PORTABLE Element value_of(const Recipe<Field>& recipe, const Memory& memory, u32 i) {
  const Field& field = recipe.field;
  const Powers& root = recipe.root;
  const u32 run = recipe.rows_adjacent ? recipe.rows : recipe.columns;
  const u32 row = recipe.rows_adjacent ? i % run : i / run;
  const u32 place = recipe.rows_adjacent ? i / run : i % run;
  const u32 column = recipe.reversed ? reversal(place, recipe.columns) : place;
  u64 exponent;
  u32 first_input = 0;
  if (recipe.pattern == Pattern::kListed) {
    exponent = read<u32>(memory.seeds, recipe.source, i);
  } else if (recipe.pattern == Pattern::kGrid) {
    exponent = u64{read<u32>(memory.seeds, recipe.source, row)} * column * recipe.step;
  } else if (recipe.pattern == Pattern::kStage) {
    exponent = u64{column + row / recipe.rows * recipe.columns} * recipe.step +
               read<u32>(memory.seeds, recipe.source, row % recipe.rows);
  } else if (recipe.pattern == Pattern::kButterflies) {
    const u32 bin = row + column * recipe.rows, length = recipe.done * recipe.radix;
    exponent = bin % length * recipe.step;
    first_input = bin / length * recipe.done + bin % recipe.done;
  } else {
    const bool wraps = recipe.pattern == Pattern::kWrappedChirp && i >= recipe.columns;
    if (wraps && recipe.count - i >= recipe.rows) return {};
    const u64 n = wraps ? recipe.count - i + 1 : i;  // T(-d) = T(d + 1)
    exponent = n * (n - 1) / 2;
  }
  if (exponent >= root.order) exponent %= root.order;
  if (recipe.inverse && exponent != 0) exponent = root.order - exponent;
  const Element power = power_of(field, root, memory, exponent);
  if (recipe.twist.order != 0) {
    u32 index = i;
    if (recipe.pattern == Pattern::kGrid) {
      const auto [constant, slope] = read<RowTwist>(memory.seeds, recipe.row_twists, row);
      index = constant + column * slope;
    }
    return field.multiply(power, power_of(field, recipe.twist, memory, index));
  }
  if (recipe.pattern != Pattern::kButterflies) return power;

  // The inputs are the coefficients of a polynomial in that power.
  const u32 span = recipe.step * recipe.done;
  u32 input = first_input + recipe.count - span;
  Element sum = read<Element>(memory.scratch, recipe.source, input);
#ifdef __CUDACC__
#pragma unroll 1
#endif
  while (input != first_input) {
    input -= span;
    sum =
        field.add(field.multiply(sum, power), read<Element>(memory.scratch, recipe.source, input));
  }
  return sum;
}

template <class Field>
PORTABLE void fill_entry(const Recipe<Field>& recipe, const Memory& memory, u32 i) {
  using Element = typename Field::Element;
  if (recipe.pattern == Pattern::kCopy) {
    reinterpret_cast<u32*>(memory.tables + recipe.target)[i] =
        read<u32>(memory.seeds, recipe.source, i);
    return;
  }
  Element value = value_of(recipe, memory, i);
  if (recipe.scaled) value = recipe.field.multiply(value, recipe.scale);
  if (recipe.form == Form::kUnrounded) {
    reinterpret_cast<Element*>(memory.scratch + recipe.target)[i] = value;
  } else {
    auto* const words = reinterpret_cast<typename Field::Word*>(memory.tables + recipe.target);
    recipe.field.store(words + u64{i} * Field::words(recipe.form), value, recipe.form);
  }
}

// One launch follows several recipes, which lie among the seeds in the order of their blocks.
struct Wave {
  Memory memory;
  u64 recipes;
  u32 count;
};

constexpr u32 kThreads = 128, kBlockEntries = 16 * kThreads;

template <class Field>
PORTABLE void fill_share(const Wave& wave, u32 block, u32 thread) {
  const auto* recipes = reinterpret_cast<const Recipe<Field>*>(wave.memory.seeds + wave.recipes);
  for (u32 count = wave.count; count > 1; count -= count / 2) {
    if (recipes[count / 2].first_block <= block) recipes += count / 2;
  }
  const Recipe<Field> recipe = *recipes;
  const u32 first = (block - recipe.first_block) * kBlockEntries;
#ifdef __CUDACC__
#pragma unroll 1
#endif
  for (u32 i = first + thread; i < first + kBlockEntries && i < recipe.count; i += kThreads) {
    fill_entry(recipe, wave.memory, i);
  }
}

}  // namespace table
