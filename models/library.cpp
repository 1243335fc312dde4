// Reads library files. A file that `extends` another is read on top of it, and then every key is optional.
#include "models/library.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "models/built_in.hpp"
#include "models/toml_table.hpp"
#include "models/words.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t library_format = 1;
constexpr int extensions_max = 16;

std::vector<TransferTime> read_times(TomlTable& table) {
  std::vector<TransferTime> times;
  table.own_source();
  table.tables("one_way", [&](TomlTable& row) {
    const TransferTime point{row.required("size", &TomlTable::size), row.required("time", &TomlTable::duration)};
    if (!times.empty() && point.size <= times.back().size) row.fail("size", "the sizes must ascend");
    if (point.time <= Duration{}) row.fail("time", "a message takes some time");
    times.push_back(point);
  });
  return times;
}

void read_queue(TomlTable& table, EagerQueue& queue) {
  table.own_source();
  if (table.scalar("cells") == "unlimited") {
    queue.cells.reset();
  } else {
    set_if(queue.cells, table.count("cells"));
  }
  set_if(queue.cell_size, table.size("cell_size"));
  if (queue.cell_size == Bytes{}) table.fail("cell_size", "a cell holds at least one byte");
  set_if(queue.header, table.size("header"));
  if (queue.header == Bytes::unlimited()) table.fail("header", "a header has a size");
}

void read_channel(TomlTable& table, Channel& channel) {
  set_if(channel.title, table.text("title"));
  if (table.scalar("eager_limit") == "none") {
    channel.eager_limit.reset();
  } else {
    set_if(channel.eager_limit, table.size("eager_limit"));
  }
  set_if(channel.nonblocking_limit, table.size("nonblocking_limit"));
  set_if(channel.detached, table.flag("detached"));
  set_if(channel.inline_limit, table.size("inline_limit"));
  table.table("times", [&](TomlTable& section) { channel.times = read_times(section); });
  table.table("queue", [&](TomlTable& section) { read_queue(section, channel.queue); });
  set_if(channel.handshakes, table.flag("handshakes"));
  set_if(channel.offloaded, table.flag("offloaded"));
  set_if(channel.one_sided_needs_target, table.flag("one_sided_needs_target"));
  set_if(channel.eager_setting, table.text("eager_setting"));
  set_if(channel.eager_overhead, table.size("eager_overhead"));
  set_if(channel.blocking_setting, table.text("blocking_setting"));
  set_if(channel.single_copy_setting, table.text("single_copy_setting"));
  set_if(channel.selector, table.text("selector"));
  set_if(channel.selector_names, table.texts("selector_names"));
}

// Returns how many transports are given an eager limit.
std::size_t read_sections(TomlTable& table, Library& library) {
  std::size_t limits = 0;
  if (const auto bound = table.count("tag_bound")) library.tag_bound = static_cast<std::int64_t>(*bound);
  set_if(library.partitioned_waits, table.flag("partitioned_waits"));
  table.table("collective", [&](TomlTable& rules) { library.collectives.read(rules); });
  table.table("one_sided", [&](TomlTable& rules) {
    set_if(library.one_sided.two_barriers, rules.flag("two_barriers"));
    set_if(library.one_sided.accumulate_waits, rules.flag("accumulate_waits"));
  });
  table.table("resources", [&](TomlTable& resources) { library.resources.read(resources); });
  table.tables("defect", [&](TomlTable& defect) { read_defect(defect, library.defects); });
  table.table("transport", [&](TomlTable& all) {
    for (const Transport transport : transports) {
      all.table(transport_keys[index(transport)], [&](TomlTable& one) {
        limits += one.scalar("eager_limit") ? 1 : 0;
        read_channel(one, library.channels[index(transport)]);
      });
    }
  });
  return limits;
}

std::string no_such_library(const std::string& name) {
  return fmt::format("no built-in library or file is named {}{}", in_quotes(name),
                     hint_for(name, built_in_libraries()));
}

Library blank_library() {
  Library library;
  for (const Transport transport : transports) library.channels[index(transport)].title = name_of(transport);
  return library;
}

class LibraryReader {
 public:
  // False if there is no such library. A file is sought from `folder`.
  bool load(const std::string& name, const std::filesystem::path& folder) {
    const std::filesystem::path file = folder / name;
    std::error_code ignored;
    if (const auto text = built_in_text(ModelKind::libraries, name)) {
      parse(*text, name);
    } else if (!name.empty() && std::filesystem::exists(file, ignored)) {
      TomlTable::load(file, [&](TomlTable& table) { read(table, file); });
    } else {
      return false;
    }
    return true;
  }

  void parse(std::string_view text, const std::string& origin) {
    TomlTable::parse(text, origin, [&](TomlTable& table) { read(table, origin); });
  }

  // A file that lacks its `extends` would buffer nothing, and so foretell hangs that no library has.
  Library take() {
    if (incomplete_.empty()) return std::move(library_);
    throw InputError(
        fmt::format("{}: a library needs a line such as extends = \"openmpi-4.1\", or else an eager_limit "
                    "under each of [transport.self], [transport.shm] and [transport.network]",
                    printable(incomplete_.string())));
  }

 private:
  void load_named(const TomlTable& table, std::string_view key, const std::string& name,
                  const std::filesystem::path& origin) {
    if (++extensions_ > extensions_max) table.fail(key, "these libraries refer to each other in a circle");
    if (!load(name, origin.parent_path())) table.fail(key, no_such_library(name));
  }

  void read(TomlTable& table, const std::filesystem::path& origin) {
    table.check_format(library_format);
    const auto base = table.text("extends");
    if (base) load_named(table, "extends", *base, origin);
    library_.name = table.label("name").value_or(origin.stem().string());
    library_.title = table.label("title").value_or(library_.name);
    set_if(library_.layer, table.text("layer"));
    library_.portable = table.flag("portable").value_or(false);
    if (const auto model = table.text("collectives_like")) {
      LibraryReader other;
      other.extensions_ = extensions_;
      other.load_named(table, "collectives_like", *model, origin);
      library_.collectives = other.library_.collectives;
    }
    if (read_sections(table, library_) < transport_count && !base) incomplete_ = origin;
  }

  Library library_ = blank_library();
  std::filesystem::path incomplete_;
  int extensions_ = 0;
};

}  // namespace

std::vector<std::string_view> built_in_libraries() { return built_in_names(ModelKind::libraries); }

Library load_library(const std::string& name_or_file) {
  LibraryReader reader;
  if (!reader.load(name_or_file, {})) {
    throw InputError(no_such_library(name_or_file));
  }
  return reader.take();
}

Library parse_library(std::string_view text, const std::string& origin) {
  LibraryReader reader;
  reader.parse(text, origin);
  return reader.take();
}

}  // namespace mpirewind
