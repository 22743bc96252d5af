#include "bench/options.h"

#include <algorithm>

#include "catalog.h"
#include "descriptor.h"
#include "error.h"

namespace cubutterfly::bench {

const char kUsage[] = R"(usage: cubutterfly_plan_bench [options]
Times one plan on random data that is resident on the GPU.

  --operator NAME      fft, ntt, fwht, subset-zeta, structured-2x2, ... (fft)
  --shape N|RxC        the extents (256)
  --batch N            transforms an execution (1)
  --precision NAME     fp16, bf16, fp32, fp64, uint32 or uint64 (fp32; an integer
                       operator turns a float precision into its widest type)
  --length-mode MODE   standard or embedding (standard)
  --policy POLICY      default or measure (default)
  --algorithm ID       run this algorithm, whatever the policy
  --modulus P          an NTT's prime (CUBUTTERFLY_DEFAULT_MODULUS)
  --matrix A,B,C,D     structured-2x2's matrix on every stage (1,0.25,-0.5,1)
  --cache PATH         the tuning cache
  --inverse            the normalised inverse
  --in-place           overwrite the input
  --compare-cufft      also time cuFFT, for a forward, standard FFT
  --warmup N           untimed executions (10)
  --repeat N           timed executions (100)
  -h, --help           print this
)";

namespace {

template <class Number>
std::vector<Number> parse_list(std::string_view flag, std::string_view value, char separator) {
  std::vector<Number> numbers;
  for (const char *next = value.begin(), *end = value.end();;) {
    const auto [stop, error] = std::from_chars(next, end, numbers.emplace_back());
    require(error == std::errc() && (stop == end || *stop == separator), flag, " cannot take `",
            value, "`");
    if (stop == end) return numbers;
    next = stop + 1;
  }
}

template <class Number>
Number parse_number(std::string_view flag, std::string_view value, Number least) {
  const std::vector<Number> numbers = parse_list<Number>(flag, value, '\0');
  require(numbers[0] >= least, flag, " must be at least ", least);
  return numbers[0];
}

// Whether the value is the second of two choices.
bool parse_switch(std::string_view flag, std::string_view value, std::string_view off,
                  std::string_view on) {
  require(value == off || value == on, flag, " takes ", off, " or ", on, ", not `", value, "`");
  return value == on;
}

const OperatorInfo* find_operator(std::string_view key) {
  std::vector<std::string_view> keys;
  for (const OperatorInfo& op : kOperators) {
    if (op.key == key) return &op;
    keys.push_back(op.key);
  }
  reject("--operator takes one of ", join(keys, ", "), ", not `", key, "`");
}

const StorageInfo* find_storage(const OperatorInfo& op, std::string_view precision) {
  const auto named = [&](std::string_view name) {
    const StorageInfo* storage = std::ranges::find(kStorages, name, &StorageInfo::name);
    require(storage != std::end(kStorages), op.key, " has no precision `", precision, "`");
    return storage;
  };
  if (op.ring == Ring::kComplex) return named(text("complex_", precision));
  const StorageInfo* asked = named(precision);
  if (op.ring == Ring::kReal || std::ranges::count(op.storage, asked->code) != 0) return asked;
  return storage_of(std::ranges::max(op.storage));
}

}  // namespace

Options parse_options(std::vector<std::string_view> words) {
  Options options;
  options.modulus = CUBUTTERFLY_DEFAULT_MODULUS;
  std::string_view op = "fft", precision = "fp32";
  for (auto word = words.begin(); word != words.end();) {
    const std::string_view flag = *word++;
    const auto value = [&] {
      require(word != words.end(), flag, " needs a value");
      return *word++;
    };
    if (flag == "--operator") {
      op = value();
    } else if (flag == "--shape") {
      options.shape = parse_list<size_t>(flag, value(), 'x');
    } else if (flag == "--batch") {
      options.batch = parse_number<size_t>(flag, value(), 1);
    } else if (flag == "--precision") {
      precision = value();
    } else if (flag == "--length-mode") {
      options.embedded = parse_switch(flag, value(), "standard", "embedding");
    } else if (flag == "--policy") {
      const bool measure = parse_switch(flag, value(), "default", "measure");
      options.policy = measure ? CUBUTTERFLY_ALGORITHM_MEASURE : CUBUTTERFLY_ALGORITHM_DEFAULT;
    } else if (flag == "--algorithm") {
      options.algorithm = value();
      require(!options.algorithm.empty(), flag, " needs a value");
    } else if (flag == "--modulus") {
      options.modulus = parse_number<uint64_t>(flag, value(), 2);
    } else if (flag == "--matrix") {
      const auto entries = parse_list<double>(flag, value(), ',');
      require(entries.size() == 4, flag, " takes four numbers");
      options.matrix = {entries[0], entries[1], entries[2], entries[3]};
    } else if (flag == "--cache") {
      options.cache = value();
    } else if (flag == "--inverse") {
      options.inverse = true;
    } else if (flag == "--in-place") {
      options.in_place = true;
    } else if (flag == "--compare-cufft") {
      options.compare_cufft = true;
    } else if (flag == "--warmup") {
      options.warmup = parse_number(flag, value(), 0);
    } else if (flag == "--repeat") {
      options.repeat = parse_number(flag, value(), 1);
    } else {
      require(flag == "--help" || flag == "-h", "unknown option `", flag, "`; see --help");
      options.help = true;
    }
  }
  options.op = find_operator(op);
  options.storage = find_storage(*options.op, precision);
  if (!options.algorithm.empty()) options.policy = CUBUTTERFLY_ALGORITHM_EXPLICIT;
  require(!options.compare_cufft || (options.op->code == CUBUTTERFLY_OPERATOR_FFT &&
                                     !options.inverse && !options.embedded),
          "--compare-cufft needs a forward FFT in the standard length mode");
  return options;
}

}  // namespace cubutterfly::bench
