// What the records of a log hold, and their encoding in both directions. A structure lists its fields once, for both.
// The recorder includes this file, so it uses the standard library alone.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "traces/call.hpp"
#include "traces/log/format.hpp"
#include "traces/log/traffic.hpp"

namespace mpirewind {

using LoggedSettings = std::vector<std::pair<std::string, std::string>>;

// The names under which a library's answers stand among a trace's settings, where no variable has one for them.
namespace answer {
inline constexpr const char* layer = "MPI_LAYER";      // that carries messages, such as "ob1", "ucx" or "ofi"
inline constexpr const char* network = "MPI_NETWORK";  // the layer's transport between nodes, such as "tcp"
inline constexpr const char* tag_bound = "MPI_TAG_UB";
inline constexpr const char* abi = "MPI_ABI_VERSION";  // of the standard ABI, if the program uses that
}  // namespace answer

struct LogIdentity {
  std::string run;           // shared by all that one `record` started; empty without it
  std::string launch;        // shared by all that one launcher started; empty if it does not tell
  std::string world;         // shared by one MPI_COMM_WORLD within the launch, and perhaps by later ones
  std::string parent_world;  // of the root that spawned this job, if the launcher tells
  std::int64_t parent_rank = -1;
  std::string host;
  std::int64_t pid = 0;
  std::string library;
  LoggedSettings settings;
  Ticks origin = 0;  // when MPI_Init was entered
  std::int64_t origin_steady_ns = 0;
  std::int64_t origin_wall_ns = 0;

  static auto fields(auto& self) {
    return std::tie(self.run, self.launch, self.world, self.parent_world, self.parent_rank, self.host, self.pid,
                    self.library, self.settings, self.origin, self.origin_steady_ns, self.origin_wall_ns);
  }
};

// Each process logs every fault of the plan at its start, and again when that first strikes it.
struct LoggedInjection {
  std::string fault;
  std::uint64_t has_struck = 0;
  std::uint64_t has_killed = 0;

  static auto fields(auto& self) { return std::tie(self.fault, self.has_struck, self.has_killed); }
};

struct LoggedModule {
  std::string path;
  std::string build_id;

  static auto fields(auto& self) { return std::tie(self.path, self.build_id); }
  friend auto operator<=>(const LoggedModule&, const LoggedModule&) = default;
};

struct SourceLine {
  std::string function;
  std::string file;
  std::uint64_t line = 0;

  static auto fields(auto& self) { return std::tie(self.function, self.file, self.line); }
  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
};

// Modules and sites are numbered from 0 in the order of their records.
struct LoggedSite {
  std::string function;                                         // without "MPI_"
  std::vector<std::pair<std::uint64_t, std::uint64_t>> frames;  // a module, and an offset inside the call instruction
  std::vector<SourceLine> script;                               // the Python frames that lie outside those

  static auto fields(auto& self) { return std::tie(self.function, self.frames, self.script); }
};

// How often calls from a site have finished, and when, counted from the log's origin.
struct LoggedPasses {
  std::uint64_t count = 0;
  Ticks first = 0;
  Ticks last = 0;

  void add(Ticks end) {
    if (count++ == 0) first = end;
    last = end;
  }
  static auto fields(auto& self) { return std::tie(self.count, self.first, self.last); }
};

// Where one thread stands, from the inside out: in binaries, and then in Python.
struct LoggedStack {
  static constexpr std::int64_t unnumbered = -1;

  std::int64_t thread = unnumbered;                             // if it has made no MPI call
  std::vector<std::pair<std::uint64_t, std::uint64_t>> frames;  // one of LoggedStacks::modules, and an offset
  std::vector<SourceLine> script;

  static auto fields(auto& self) { return std::tie(self.thread, self.frames, self.script); }
  friend bool operator==(const LoggedStack&, const LoggedStack&) = default;
};

struct LoggedStacks {
  std::vector<LoggedModule> modules;
  std::vector<LoggedStack> threads;

  static auto fields(auto& self) { return std::tie(self.modules, self.threads); }
};

inline bool is_libc(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libc.so") || name.starts_with("libc-2.") || name.starts_with("libpthread");
}

struct LoggedRun {
  std::string element;  // the library's name of a predefined type
  std::uint64_t element_size = 0;
  std::uint64_t count = 1;

  static auto fields(auto& self) { return std::tie(self.element, self.element_size, self.count); }
};

// As Datatype.
struct LoggedType {
  std::string name;
  std::int64_t size = 0;
  std::int64_t lower_bound = 0;
  std::int64_t extent = 0;
  std::int64_t true_lower_bound = 0;
  std::int64_t true_extent = 0;
  std::vector<LoggedRun> signature;
  std::vector<std::int64_t> layout;  // only an OtherRecord::laid_out_type has it

  static auto fields(auto& self) {
    return std::tie(self.name, self.size, self.lower_bound, self.extent, self.true_lower_bound, self.true_extent,
                    self.signature);
  }
};

// A log's own number of a datatype. The first three mean what they do in a TypeId.
using LoggedTypeId = std::uint32_t;
inline constexpr LoggedTypeId first_logged_type = 3;

struct LoggedSide {
  std::int64_t count = 0;
  Rank peer = Rank::none;
  Tag tag = Tag::none;
  LoggedTypeId type = 0;
  std::uint32_t unused = 0;

  friend bool operator==(const LoggedSide&, const LoggedSide&) = default;
};

// The fields of a Call that have a fixed size. Unlike Call, this layout belongs to the format's version.
struct CallFields {
  std::uint32_t site = 0;
  std::uint32_t thread = 0;
  ErrorClass error = ErrorClass::none;
  Reduction reduction = Reduction::none;
  std::uint8_t flags = 0;
  std::uint8_t assertions = 0;
  Handle request = Handle::none;
  LoggedSide send;
  LoggedSide receive;
  Handle comm = Handle::none;
  Handle handle = Handle::none;
  Handle made = Handle::none;
  Rank root = Rank::none;
  std::int64_t value = 0;
  Status status;

  friend bool operator==(const CallFields&, const CallFields&) = default;
};
static_assert(std::has_unique_object_representations_v<CallFields> && sizeof(CallFields) == 104);
static_assert(raw(ErrorClass::injected) == 23 && raw(Reduction::no_op) == 16,
              "logs store these numbers: add at the end");

namespace call_flag {
constexpr std::uint8_t status_ignored = 1;
constexpr std::uint8_t in_place = 2;
constexpr std::uint8_t uncommitted = 4;
constexpr std::uint8_t empty_group = 8;
constexpr std::uint8_t displaced = 64;  // `value` is the Call's displacement
constexpr std::uint8_t large_counts = 128;
constexpr std::uint8_t of(Address base) { return static_cast<std::uint8_t>(raw(base) << 4U); }
constexpr Address base_in(std::uint8_t flags) { return as<Address>(flags >> 4U & 3U); }
}  // namespace call_flag

enum class CallList : std::uint8_t {
  items,
  results,
  completions,  // position, source, tag, size and whether it was cancelled, for each
  usage,
  send_counts,
  send_types,
  send_peers,
  receive_counts,
  receive_types,
  receive_peers,
  agreed,
  displacements,
  conflicts,    // of two such lists, the later holds
  named_items,  // the name and the length of a long list of items that an earlier call of this era had
};

inline constexpr std::size_t long_list_min = 64;

inline std::int64_t name_of_list(std::span<const std::int64_t> items) {
  std::uint64_t name = items.size();
  for (const std::int64_t item : items) name = mix(name, static_cast<std::uint64_t>(item));
  return static_cast<std::int64_t>(name);
}

struct LoggedCall {
  CallFields fixed;
  std::vector<std::int64_t> lists;  // for each list: its CallList, its length, its values
  std::string text;
};

inline char* put_number(char* out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) *out++ = static_cast<char>(number | 0x80U);
  *out++ = static_cast<char>(number);
  return out;
}
inline constexpr std::size_t number_size_max = 10;

using FieldWords = std::array<std::uint32_t, sizeof(CallFields) / 4>;

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  void put(std::uint64_t number) {
    std::array<char, number_size_max> bytes{};
    out_.append(bytes.data(), put_number(bytes.data(), number));
  }
  void put(std::int64_t number) {
    put(static_cast<std::uint64_t>(number) << 1U ^ static_cast<std::uint64_t>(number >> 63));
  }
  void put(const std::string& text) {
    put(text.size());
    out_ += text;
  }
  template <typename First, typename Second>
  void put(const std::pair<First, Second>& pair) {
    put(pair.first);
    put(pair.second);
  }
  template <typename Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }
  template <typename Record>
  requires std::is_class_v<Record>
  void put(const Record& record) {
    std::apply([this](const auto&... field) { (this->put(field), ...); }, Record::fields(record));
  }

  // The site, and how the call differs from `last`, which is the one last written for that site in this era.
  void put(const LoggedCall& call, CallFields& last) {
    const auto now = std::bit_cast<FieldWords>(call.fixed);
    const auto before = std::bit_cast<FieldWords>(last);
    std::uint64_t changed = (call.lists.empty() && call.text.empty()) ? 0 : 1;
    for (std::size_t word = 1; word < now.size(); ++word) changed |= std::uint64_t{now[word] != before[word]} << word;
    put(std::uint64_t{call.fixed.site});
    put(changed);
    for (std::size_t word = 1; word < now.size(); ++word) {
      if (now[word] != before[word]) put(std::int64_t{static_cast<std::int32_t>(now[word] - before[word])});
    }
    if ((changed & 1U) != 0) {
      put(call.lists);
      put(call.text);
    }
    last = call.fixed;
  }

 private:
  std::string& out_;
};

// The bytes end inside a record, or make no sense.
struct Undecodable {};

class Decoder {
 public:
  // Gives the bytes in pieces.
  class Source {
   public:
    virtual ~Source() = default;
    // The last `unread` bytes of the piece before, and what follows them: `wanted` in all, if there are so many.
    virtual std::string_view next(std::size_t unread, std::uint64_t wanted) = 0;
  };

  explicit Decoder(std::string_view bytes, Source* rest = nullptr) : bytes_(bytes), rest_(rest) {}

  std::size_t position() const { return at_; }
  bool done() { return at_ == bytes_.size() && !fetch(1); }

  template <typename Value>
  Value take() {
    Value value{};
    get(value);
    return value;
  }
  std::string_view take_bytes(std::uint64_t size) {
    if (size > bytes_.size() - at_ && !fetch(size)) throw Undecodable();
    return bytes_.substr(std::exchange(at_, at_ + size), size);
  }

  void get(std::uint64_t& number) {
    number = 0;
    for (unsigned shift = 0; shift < 64 && !done(); shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes_[at_++]);
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return;
    }
    throw Undecodable();
  }
  void get(std::int64_t& number) {
    const auto folded = take<std::uint64_t>();
    number = static_cast<std::int64_t>(folded >> 1U ^ (0 - (folded & 1U)));
  }
  void get(std::string& text) { text = take_bytes(take<std::uint64_t>()); }
  template <typename First, typename Second>
  void get(std::pair<First, Second>& pair) {
    get(pair.first);
    get(pair.second);
  }
  template <typename Item>
  void get(std::vector<Item>& items) {
    items.clear();
    for (auto left = take<std::uint64_t>(); left > 0; --left) get(items.emplace_back());
  }
  template <typename Record>
  requires std::is_class_v<Record>
  void get(Record& record) {
    std::apply([this](auto&... field) { (this->get(field), ...); }, Record::fields(record));
  }

  // `last` has an entry for each site.
  void get(LoggedCall& call, std::vector<CallFields>& last) {
    const auto site = take<std::uint64_t>();
    if (site >= last.size()) throw Undecodable();
    const auto changed = take<std::uint64_t>();
    auto words = std::bit_cast<FieldWords>(last[site]);
    words[0] = static_cast<std::uint32_t>(site);
    for (std::size_t word = 1; word < words.size(); ++word) {
      if ((changed >> word & 1U) != 0) words[word] += static_cast<std::uint32_t>(take<std::int64_t>());
    }
    last[site] = call.fixed = std::bit_cast<CallFields>(words);
    call.lists.clear();
    call.text.clear();
    if ((changed & 1U) != 0) {
      get(call.lists);
      get(call.text);
    }
  }

 private:
  [[gnu::noinline]] bool fetch(std::uint64_t wanted) {
    if (rest_ == nullptr) return false;
    bytes_ = rest_->next(bytes_.size() - at_, wanted);
    at_ = 0;
    return bytes_.size() >= wanted;
  }

  std::string_view bytes_;
  Source* rest_;
  std::size_t at_ = 0;
};

template <typename Record>
std::string encoded(const Record& record) {
  std::string bytes;
  Encoder(bytes).put(record);
  return bytes;
}

}  // namespace mpirewind
