#include "cpu/rearrange.h"

#include "cpu/threads.h"

namespace ane::cpu {
namespace {

// One cache line of fp16.
constexpr size_t kTile = 32;

struct Axis {
  size_t extent, in_stride, out_stride;
};

// The input is dense along `across` and the output along `down`. Going through a tile touches each
// line once, even where strides are powers of two and the lines would evict each other.
void transpose_strip(const Half* in, Half* out, Axis across, Axis down) {
  Half tile[kTile][kTile];
  for (size_t first = 0; first < down.extent; first += kTile) {
    const size_t rows = std::min(kTile, down.extent - first);
    for (size_t row = 0; row < rows; ++row) {
      const Half* line = in + (first + row) * down.in_stride;
      for (size_t column = 0; column < across.extent; ++column) tile[column][row] = line[column];
    }
    for (size_t column = 0; column < across.extent; ++column) {
      std::copy_n(tile[column], rows, out + column * across.out_stride + first);
    }
  }
}

}  // namespace

void rearrange(const View& view, const Half* in, Half* out, size_t threads) {
  Axis axes[3];
  size_t viewed = 1, kept = 1;
  for (size_t place = 3; place-- > 0;) {
    axes[place].extent = view.keep[place];
    axes[place].in_stride = viewed;
    axes[view.order[place]].out_stride = kept;
    viewed *= view.extents[place];
    kept *= view.keep[view.order[place]];
  }

  const size_t last = view.order[2];
  if (last == 2) {
    in_parallel(threads, axes[0].extent * axes[1].extent, 1, double(kept), [&](Share share) {
      for (size_t row = share.begin; row < share.end; ++row) {
        const size_t i = row / axes[1].extent, j = row % axes[1].extent;
        std::copy_n(in + i * axes[0].in_stride + j * axes[1].in_stride, axes[2].extent,
                    out + i * axes[0].out_stride + j * axes[1].out_stride);
      }
    });
    return;
  }
  const Axis across = axes[2], down = axes[last], outer = axes[1 - last];
  const size_t strips = (across.extent + kTile - 1) / kTile;
  in_parallel(threads, outer.extent * strips, 1, 4.0 * double(kept), [&](Share share) {
    for (size_t strip = share.begin; strip < share.end; ++strip) {
      const size_t plane = strip / strips, first = strip % strips * kTile;
      transpose_strip(in + plane * outer.in_stride + first,
                      out + plane * outer.out_stride + first * across.out_stride,
                      {std::min(kTile, across.extent - first), 1, across.out_stride}, down);
    }
  });
}

void transpose(const Half* in, size_t rows, size_t columns, Half* out) {
  rearrange({{rows, 1, columns}, {rows, 1, columns}, {2, 1, 0}}, in, out, thread_count());
}

std::vector<Half> transposed(const Half* in, size_t rows, size_t columns) {
  std::vector<Half> out(rows * columns);
  transpose(in, rows, columns, out.data());
  return out;
}

}  // namespace ane::cpu
