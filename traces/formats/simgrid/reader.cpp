// Reads the files twice: first for the number of ranks, on which the length of some actions depends.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <set>

#include "traces/error.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/simgrid/audit.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace simgrid_format {
namespace {

namespace fs = std::filesystem;

// Walks the lines that hold something, without their comments.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  bool next() {
    for (line_ = {}; line_.empty() && !rest_.empty(); ++number_) {
      const std::size_t stop = std::min(rest_.find('\n'), rest_.size() - 1) + 1;
      line_ = trim(rest_.substr(0, stop));
      if (line_.starts_with('#')) line_ = {};
      rest_.remove_prefix(stop);
    }
    return !line_.empty();
  }

  std::string_view line() const { return line_; }
  std::size_t number() const { return number_; }

  std::span<const std::string_view> words(std::size_t most = SIZE_MAX) {
    const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
    words_.clear();
    for (const auto* at = line_.begin(); at != line_.end() && *at != '#' && words_.size() < most;) {
      const auto* const stop = std::find_if(at, line_.end(), is_blank);
      words_.emplace_back(at, stop);
      at = std::find_if_not(stop, line_.end(), is_blank);
    }
    return words_;
  }

 private:
  std::string_view rest_;
  std::string_view line_;
  std::size_t number_ = 0;
  std::vector<std::string_view> words_;
};

// A last line with no line break may have lost its end, which only finalize is known not to have.
std::string whole_actions(std::string bytes) {
  const bool ends_line = bytes.ends_with('\n') || bytes.ends_with('\r');
  std::string text = normalise_text(std::move(bytes));
  if (ends_line || text.size() < 2) return text;
  const std::size_t last = text.rfind('\n', text.size() - 2) + 1;
  if (last > 0 && lower_case(text.substr(last)).find("finalize") == std::string::npos) text.resize(last);
  return text;
}

std::string listed_actions(const fs::path& file) {
  std::string bytes = read_file(file, trace_limits::text_file);
  require_text(std::string_view(bytes).substr(0, bytes.find('\n')), file);  // a NUL further on is damage
  return whole_actions(std::move(bytes));
}

std::size_t rank_in(std::string_view word) {
  const auto rank = parse_integer(word);
  if (!rank || *rank < 0) throw InputError("an action starts with a rank, and " + in_quotes(word) + " is none");
  trace_limits::processes.check(static_cast<std::uint64_t>(*rank) + 1);
  return static_cast<std::size_t>(*rank);
}

class ActionReader {
 public:
  void survey(std::string_view text, std::string_view name) {
    for_each_line(text, name, 1, [&](std::size_t rank, auto /*words*/) { ranks_ = std::max(ranks_, rank + 1); });
  }

  void start(std::size_t ranks_min) {
    ranks_ = std::max(ranks_, ranks_min);
    trace_limits::processes.check(ranks_);
    trace_.add_job(static_cast<std::uint32_t>(ranks_));
    readers_.resize(ranks_);
    finished_.resize(ranks_);
  }

  void read(std::string_view text, std::string_view name) {
    for_each_line(text, name, SIZE_MAX, [&](std::size_t rank, std::span<const std::string_view> words) {
      if (words.empty()) throw InputError("the rank is not followed by an action");
      if (rank >= ranks_) throw InputError("the file changed while it was read");
      if (finished_[rank]) return read_after_finalize(rank, words.front());
      if (!readers_[rank]) readers_[rank] = std::make_unique<RankReader>(reading_, as<Rank>(rank));
      readers_[rank]->read(words);
      if (!readers_[rank]->finalized()) return;
      readers_[rank]->finish();
      readers_[rank].reset();
      finished_[rank] = true;
    });
  }

  Trace finish() {
    for (std::size_t rank = 0; rank < ranks_; ++rank) {
      if (readers_[rank]) {
        readers_[rank]->finish();
      } else if (!finished_[rank]) {
        reading_.losses.cut(as<ProcessId>(rank), "the actions are missing");
      }
    }
    audit_collectives(reading_);
    audit_messages(reading_);
    reading_.losses.report(trace_);
    trace_.blind_spots = {
        "SimGrid's format does not show communicators, probes, reduction operations or the senders that wildcards "
        "took"};
    if (reading_.amounts.met_derived_type())
      trace_.blind_spots.emplace_back("SimGrid's format does not show the size of a derived type, so it counts as 1 B");
    return std::move(trace_);
  }

 private:
  static void read_after_finalize(std::size_t rank, std::string_view action) {
    const Verb* const verb = find_verb(action);
    if (verb != nullptr && verb->grammar != Grammar::opaque && verb->function == Function::Other) return;
    throw InputError(fmt::format("rank {} goes on after its finalize, as if two runs were mixed", rank));
  }

  template <typename Visit>
  static void for_each_line(std::string_view text, std::string_view name, std::size_t words_max, const Visit& visit) {
    Lines lines(text);
    std::string_view last_word;
    std::size_t rank = 0;
    try {
      while (lines.next()) {
        const auto words = lines.words(words_max);
        if (words.front() != last_word) rank = rank_in(last_word = words.front());
        visit(rank, words.subspan(1));
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", printable(name), lines.number(), error.what()));
    }
  }

  Trace trace_;
  Reading reading_{trace_};
  std::size_t ranks_ = 0;
  std::vector<std::unique_ptr<RankReader>> readers_;
  std::vector<bool> finished_;
};

// SimGrid takes an entry as relative to the working folder, and traces get moved, so this looks beside the list for the
// whole entry, then for less and less of it, and last in the working folder.
std::optional<fs::path> find_listed(std::string_view entry, const fs::path& list) {
  std::error_code ignored;
  for (std::size_t from = 0; from < entry.size(); from = std::min(entry.find('/', from), entry.size()) + 1) {
    const fs::path tail = entry.substr(from);
    if (tail.is_relative() && is_regular_file(list.parent_path() / tail, ignored)) return list.parent_path() / tail;
  }
  return fs::is_regular_file(entry, ignored) ? std::optional<fs::path>(entry) : std::nullopt;
}

bool looks_like_path(std::string_view line) {
  const bool plain = std::ranges::none_of(line, [](unsigned char letter) { return letter < ' '; });
  return plain && line.find_first_of(" :=;{") == std::string_view::npos &&
         line.find_first_of("./") != std::string_view::npos;
}

}  // namespace
}  // namespace simgrid_format

bool is_simgrid_actions(std::string_view text) {
  simgrid_format::Lines lines(text);
  if (!lines.next()) return false;
  const auto words = lines.words(2);
  return words.size() == 2 && words[0].find_first_not_of("0123456789") == std::string_view::npos &&
         std::isalpha(static_cast<unsigned char>(words[1].front())) != 0;
}

bool is_simgrid_list(std::string_view text, const std::filesystem::path& list) {
  simgrid_format::Lines lines(text);
  return lines.next() &&
         (simgrid_format::looks_like_path(lines.line()) ||
          (lines.line().find(": ") == std::string::npos && simgrid_format::find_listed(lines.line(), list)));
}

Trace parse_simgrid_actions(std::string bytes, std::string_view name) {
  const std::string text = simgrid_format::whole_actions(std::move(bytes));
  simgrid_format::ActionReader reader;
  reader.survey(text, name);
  reader.start(1);
  reader.read(text, name);
  return reader.finish();
}

Trace read_simgrid_list(std::string bytes, const std::filesystem::path& list) {
  using namespace simgrid_format;
  const std::string entries = normalise_text(std::move(bytes));
  std::set<fs::path> files;
  std::vector<std::string> missing;
  for (Lines lines(entries); lines.next();) {
    if (const auto file = find_listed(lines.line(), list)) {
      files.insert(file->lexically_normal());
    } else {
      missing.push_back(
          fmt::format("{}:{}: there is no file {}", printable(list.string()), lines.number(), in_quotes(lines.line())));
    }
    trace_limits::processes.check(files.size() + missing.size());
  }
  if (files.empty()) throw InputError(missing.at(0) + ", nor any other that this list of traces names");

  ActionReader reader;
  for (const fs::path& file : files) reader.survey(listed_actions(file), file.string());
  reader.start(files.size() + missing.size());
  for (const fs::path& file : files) reader.read(listed_actions(file), file.string());
  Trace trace = reader.finish();
  if (!missing.empty()) trace.gaps.insert(trace.gaps.begin(), {.cause = missing.front()});
  return trace;
}

}  // namespace mpirewind
