// The straight lines of a piecewise-linear op.
#pragma once

#include "graph/node.h"

namespace ane {

struct Segment {
  double begin, end, slope, intercept;
};

inline std::vector<Segment> segments_of(const Node& node) {
  const std::vector<float> samples = node.floats(2);
  const double x_min = node.scalar(0),
               width = (node.scalar(1) - x_min) / double(samples.size() - 1);
  std::vector<Segment> segments;
  for (size_t index = 0; index + 1 < samples.size(); ++index) {
    const double begin = x_min + double(index) * width;
    const double slope = (double(samples[index + 1]) - samples[index]) / width;
    segments.push_back({begin, begin + width, slope, samples[index] - slope * begin});
  }
  return segments;
}

}  // namespace ane
