// Writes each call in the shortest of three styles that reads back as the same call.
#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "traces/formats/text.hpp"
#include "traces/formats/text/draft.hpp"
#include "traces/formats/text/endings.hpp"
#include "traces/formats/text/keys.hpp"
#include "traces/formats/text/values.hpp"
#include "traces/merged_events.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace text_format {
namespace {

enum class Style : std::uint8_t { plain, halves, raw };

class CallLine {
 public:
  CallLine(const Trace& trace, const Vocabulary& vocabulary, const Call& call, Style style)
      : trace_(&trace), vocabulary_(&vocabulary), call_(call), style_(style), line_(name_of(call.function).substr(4)) {
    if (style == Style::raw) line_ += " raw";
    add_arguments();
    add_sides();
    add_flags();
    const std::size_t arrow = line_.size();
    add_results();
    if (line_.size() > arrow) line_.insert(arrow, " ->");
  }

  const std::string& text() const { return line_; }

 private:
  void add(Field field, const std::string& value, Half half = Half::both) {
    line_ += fmt::format(" {}={}", key_for(field, half, call_.function), value);
  }
  void add_list(Field field, ListId list, Half half = Half::both) {
    if (list != ListId::none) add(field, list_word(trace_->lists[list]), half);
  }

  template <typename Name>
  std::string joined(ListId list, const Name& name) const {
    std::string words;
    for (const std::int64_t entry : trace_->lists[list]) words += (words.empty() ? "" : ",") + name(entry);
    return words.empty() ? "none" : words;
  }

  void add_arguments() {
    const Semantics& meaning = semantics(call_.function);
    if (call_.comm != Handle::none && (call_.comm != Handle::world || style_ != Style::plain))
      add(Field::comm, handle_word(call_.comm, true));
    if (call_.handle != Handle::none)
      add(Field::handle, handle_word(call_.handle, meaning.action == Action::bridge_comms));
    if (takes_requests(meaning)) {
      line_ += " " + joined(call_.items, [](std::int64_t request) { return handle_word(as<Handle>(request)); });
    } else {
      add_list(Field::items, call_.items);
    }
    if (call_.root != Rank::none) add(Field::root, rank_word(call_.root));
    if (call_.reduction != Reduction::none) add(Field::reduction, std::string(word_for(call_.reduction)));
    if (call_.text != TextId::none) add(Field::text, as_word(trace_->texts[call_.text]));
    if (call_.value != 0 || (style_ == Style::halves && key_for(Field::value, Half::both, call_.function) != "value")) {
      add(Field::value, std::to_string(call_.value));
    }
    add_list(Field::agreed, call_.agreed);
    if (call_.displacement != no_displacement) add(Field::displacement, std::to_string(call_.displacement));
    add_list(Field::displacements, call_.displacements);
    if (call_.assertions.known()) add(Field::assertions, assertions_word(call_.assertions));
    if (call_.base != Address::unknown) add(Field::base, std::string(word_for(call_.base)));
  }

  void add_sides() {
    if (call_.send.peer != Rank::none) add(Field::peer, rank_word(call_.send.peer), Half::send);
    if (call_.receive.peer != Rank::none) add(Field::peer, rank_word(call_.receive.peer), Half::receive);
    if (style_ == Style::plain) return add_side(call_.send == Side{} ? call_.receive : call_.send, Half::both);
    add_side(call_.send, Half::send);
    add_side(call_.receive, Half::receive);
  }

  void add_side(const Side& side, Half half) {
    const std::string& type = vocabulary_->types[index(side.type)];
    const bool in_bytes = type == "untyped" && side.counts == ListId::none;
    if (side.tag != Tag::none) add(Field::tag, tag_word(side.tag), half);
    if (side.count != 0 || (side.type != TypeId::none && side.counts == ListId::none)) {
      add(in_bytes ? Field::bytes : Field::count, std::to_string(side.count), half);
    }
    add_list(Field::counts, side.counts, half);
    if (side.type != TypeId::none && !in_bytes) add(Field::type, type, half);
    if (side.types != ListId::none) {
      add(Field::types,
          joined(side.types, [&](std::int64_t id) { return vocabulary_->types[static_cast<std::size_t>(id)]; }), half);
    }
    add_list(Field::peers, side.peers, half);
  }

  void add_flags() {
    if (call_.in_place) line_ += " in-place";
    if (call_.status_ignored) line_ += " ignore-status";
    if (call_.uncommitted) line_ += " uncommitted";
    if (call_.large_counts) line_ += " large-counts";
    if (call_.empty_group) line_ += " empty-group";
  }

  void add_status(const Status& status) {
    if (status == Status{}) return;
    line_ += fmt::format(" from={} tag={} bytes={}", rank_word(status.source), tag_word(status.tag),
                         static_cast<std::int64_t>(status.size.count));
  }

  void add_results() {
    const Semantics& meaning = semantics(call_.function);
    if (call_.outcome != (call_.error == ErrorClass::none ? Outcome::returned : Outcome::rejected)) {
      line_ += fmt::format(" {}", word_for(call_.outcome));
    }
    if (call_.error != ErrorClass::none) line_ += fmt::format(" error={}", word_for(call_.error));
    if (call_.made != Handle::none) add(Field::made, handle_word(call_.made));
    if (call_.request != Handle::none) add(Field::request, handle_word(call_.request));
    add_status(call_.status);
    if (takes_requests(meaning) && style_ != Style::raw) {
      for (const auto& [position, status, cancelled] : trace_->completions(call_)) {
        line_ += fmt::format(" index={}{}", position, cancelled ? " cancelled" : "");
        add_status(status);
      }
    } else {
      add_list(Field::results, call_.results);
    }
    add_list(Field::usage, call_.usage);
    add_list(Field::conflicts, call_.conflicts);
  }

  const Trace* trace_;
  const Vocabulary* vocabulary_;
  Call call_;
  Style style_;
  std::string line_;
};

// The tables and processes of a trace, without its events.
Trace without_events(const Trace& trace) {
  Trace bare{.jobs = trace.jobs,
             .processes = trace.processes,
             .texts = trace.texts,
             .lists = trace.lists,
             .types = trace.types};
  for (const Thread& thread : trace.threads) bare.threads.push_back({.process = thread.process});
  return bare;
}

class TextWriter {
 public:
  TextWriter(const Trace& trace, std::ostream& out)
      : trace_(&trace), out_(&out), scratch_(without_events(trace)), scope_(scratch_) {}

  void write() {
    *out_ << fmt::format("{} {} until {}\n", first_word, version, last_word);
    vocabulary_ = write_declarations(*trace_, scope_, *out_);
    for (std::size_t process = 0; process < trace_->processes.size(); ++process) write_process(as<ProcessId>(process));
    *out_ << '\n' << last_word << '\n';
  }

 private:
  bool reads_back(const std::string& line, const Call& call) {
    try {
      Statement statement;
      Lexer(line).next(statement);
      return fill_in(read_draft(call.function, std::span(statement.words).subspan(1), scope_), scope_).event.call ==
             call;
    } catch (const InputError&) {
      return false;
    }
  }

  std::string line_for(Call call) {
    call.site = SiteId::none;
    for (const Style style : {Style::plain, Style::halves, Style::raw}) {
      const CallLine line(*trace_, vocabulary_, call, style);
      if (reads_back(line.text(), call)) return line.text();
    }
    throw Defect("a call is written in a way that reads back");
  }

  std::string timing_words(const Timing& timing) const {
    std::string words;
    const Duration pause = timing.start - scope_.next_start();
    if (pause > Duration{}) words += " after=" + format_duration_exact(pause);
    if (pause < Duration{}) words += " at=" + format_duration_exact(timing.start);
    if (timing.duration != Duration{}) words += " took=" + format_duration_exact(timing.duration);
    if (timing.repeats != 1) words += fmt::format(" repeats={}", timing.repeats);
    return timing.worked ? words + " worked" : words;
  }

  void write_process(ProcessId id) {
    const Process& process = (*trace_)[id];
    const std::string name = trace_->name_of(id);
    const auto who = [&](std::size_t thread) {
      return thread == 0 ? name + ": " : fmt::format("{}.{}: ", name, thread);
    };
    MergedEvents events(*trace_, id);
    std::string about = process.host == TextId::none ? "" : " host=" + as_word(trace_->texts[process.host]);
    if (process.pid != 0) about += fmt::format(" pid={}", process.pid);
    if (events.done() || !starts_mpi(semantics(trace_->call(events.current()).function))) about += " no-init";
    *out_ << '\n' << (about.empty() ? "" : who(0) + "process" + about + "\n");
    if (process.threads.size() > 1) *out_ << trim(who(process.threads.size() - 1)) << '\n';

    bool finalized = false;
    bool interrupted = false;
    for (; !events.done(); events.advance()) {
      const Event event = (*trace_)[events.current()];
      const Action action = semantics(event.call.function).action;
      finalized |= action == Action::finalize;
      interrupted |= action == Action::abort || event.call.outcome == Outcome::unfinished;
      scope_.enter(events.current().thread);
      *out_ << who(events.thread_number()) << line_for(event.call) << timing_words(event.timing)
            << (event.call.site == SiteId::none ? "" : " @" + vocabulary_.sites[index(event.call.site)]) << '\n';
      scope_.commit({event});
    }
    if (!finalized || interrupted || process.ending != Ending{})
      *out_ << who(0) << ending_line(process.ending, vocabulary_) << '\n';
  }

  const Trace* trace_;
  std::ostream* out_;
  Trace scratch_;
  Scope scope_;
  Vocabulary vocabulary_;
};

}  // namespace
}  // namespace text_format

void write_text_trace(const Trace& trace, std::ostream& out) { text_format::TextWriter(trace, out).write(); }

}  // namespace mpirewind
