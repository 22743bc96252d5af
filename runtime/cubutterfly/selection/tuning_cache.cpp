#include "selection/tuning_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "error.h"
#include "file.h"
#include "plan_kind.h"

namespace cubutterfly {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
// Lines before these many have been superseded that often, so a damaged file costs little.
constexpr size_t kMaxIdsOfKey = 16;

std::string key_of_side(const Side& side, uint32_t rank) {
  return text(join(axes_of(side.strides, rank), ","), ",", side.batch_stride);
}

std::string key_of_matrices(const Descriptor& descriptor, uint32_t rank) {
  std::vector<std::string> axes(rank);
  for (uint32_t axis = 0; axis < rank; ++axis) {
    for (const auto& m : descriptor.matrices[axis]) {
      axes[axis] += text(m.m00, ",", m.m01, ",", m.m10, ",", m.m11, ";");
    }
  }
  return join(axes, "/");
}

// Settings that upstream lacks are appended only when used, which leaves its keys as they are.
std::string key_of_extensions(const Workload& workload) {
  std::string key;
  if (workload.inner_batch != 1) {
    key += text("|inner", workload.inner_batch, ",", workload.input.inner_stride, ",",
                workload.output.inner_stride);
  }
  if (workload.bit_reversed) key += "|bit-reversed";
  if (workload.spectra != 0) key += text("|spectra", workload.spectra);
  return key;
}

std::string_view trim(std::string_view id) {
  constexpr char kSpace[] = " \t\r";
  id = id.substr(0, id.find_last_not_of(kSpace) + 1);
  return id.substr(std::min(id.find_first_not_of(kSpace), id.size()));
}

bool ends_mid_line(const File& file) {
  char last = '\n';
  const off_t size = file.status().st_size;
  return size > 0 && pread(file.descriptor(), &last, 1, size - 1) == 1 && last != '\n';
}

}  // namespace

std::string workload_key(const Descriptor& descriptor, const Workload& workload,
                         const Device& device) {
  const uint32_t rank = workload.rank;
  std::string key = text(
      "v1|sm", device.major, device.minor, "-mp", device.multiprocessors, "|", workload.op->key,
      "|storage", +workload.storage->code, "|compute", +descriptor.compute, "|direction",
      +workload.inverse, "|placement", +workload.in_place, "|length-mode", +workload.embedded,
      "|rank", rank, "|shape", join(axes_of(workload.extents, rank), "x"), "|batch", workload.batch,
      "|in", key_of_side(workload.input, rank), "|out", key_of_side(workload.output, rank));
  if (workload.op->ring == Ring::kModular) {
    key += text("|modulus", join(descriptor.moduli, ","), "|word", descriptor.word_bits);
  }
  if (workload.op->coefficient == Coefficient::kMatrix) {
    key += text("|matrices", key_of_matrices(descriptor, rank));
  }
  return key + key_of_extensions(workload);
}

std::vector<std::string> axis_keys(const Descriptor& descriptor, const Workload& workload,
                                   const Device& device) {
  const bool bluestein = is_modular_bluestein(workload);
  if (kind_of(workload) != PlanKind::kComposite && !bluestein) return {};
  std::vector<std::string> keys;
  for (uint32_t axis = workload.rank; axis-- > 0;) {
    const uint64_t length = workload.lengths[axis];
    Workload core = workload;
    core.rank = 1;
    core.extents = {bluestein ? bluestein_length(length) : length, 1};
    core.batch *= workload.lengths[1 - axis];
    core.in_place = true;
    core.embedded = false;
    core.input = core.output = {.batch_stride = core.extents[0]};
    Descriptor described = descriptor;
    described.matrices[0] = descriptor.matrices[axis];
    keys.push_back(workload_key(described, core, device));
  }
  return keys;
}

std::vector<std::string> read_tuning_cache(const std::string& path, const std::string& key) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const std::string prefix = key + '\t';
  std::vector<std::string> ids;
  std::ifstream file(path);
  for (std::string buffer; std::getline(file, buffer);) {
    std::string_view line = buffer;
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (!line.starts_with(prefix)) continue;
    const std::string id(trim(line.substr(prefix.size())));
    std::erase(ids, id);
    ids.insert(ids.begin(), id);
    if (ids.size() > kMaxIdsOfKey) ids.pop_back();
  }
  return ids;
}

void append_to_tuning_cache(const std::string& path, const std::string& key, std::string_view id) {
  const File file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  // The lock covers the look at the last byte, by which a torn line does not swallow this one.
  if (file) flock(file.descriptor(), LOCK_EX);
  if (!file || !file.write_all(text(ends_mid_line(file) ? "\n" : "", key, "\t", id, "\n"))) {
    fail_in_backend("cannot append to the tuning cache ", path, ": ",
                    std::generic_category().message(errno));
  }
}

}  // namespace cubutterfly
