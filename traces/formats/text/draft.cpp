#include "traces/formats/text/draft.hpp"

#include <algorithm>
#include <array>
#include <bitset>

#include "traces/formats/text/keys.hpp"
#include "traces/formats/text/values.hpp"
#include "traces/limits.hpp"

namespace mpirewind::text_format {
namespace {

constexpr std::array<std::string_view, 4> thread_levels{"single", "funneled", "serialized", "multiple"};

class DraftReader {
 public:
  DraftReader(Function function, Scope& scope)
      : meaning_(semantics(function)), scope_(&scope), variables_(&scope.variables()) {
    draft_.call.function = function;
    draft_.timing.start = scope.next_start();
  }

  Draft read(std::span<const Word> words) {
    draft_.raw = !words.empty() && words.front().is("raw");
    bool after_arrow = false;
    for (const Word& word : words.subspan(draft_.raw ? 1 : 0)) {
      if (word.is("->")) {
        after_arrow = true;
      } else if (word.key.empty()) {
        read_bare(word, after_arrow);
      } else if (word.key == "error") {
        draft_.call.error = read_named<ErrorClass>(word.value, "mpi_err_", "error class");
      } else if (!after_arrow || !read_status(word)) {
        read_key(word);
      }
    }
    if (!requests_.empty()) draft_.items = scope_->intern(requests_);
    if (!stack_.empty()) draft_.call.site = scope_->trace().sites.intern(stack_);
    return std::move(draft_);
  }

 private:
  [[noreturn]] void refuse(const Word& word) const {
    refuse_word(word, name_of(draft_.call.function), keys_of(draft_.call.function));
  }

  bool lists_completions() const { return meaning_.action == Action::complete || meaning_.action == Action::inspect; }

  CompletionDraft& completion() {
    if (draft_.completions.empty()) draft_.completions.emplace_back();
    return draft_.completions.back();
  }

  void read_bare(const Word& word, bool after_arrow) {
    if (word.value.starts_with('@')) {
      const Stack frames = scope_->stack_named(std::string_view(word.value).substr(1));
      stack_.insert(stack_.end(), frames.begin(), frames.end());
    } else if (!read_flag(word)) {
      after_arrow ? read_result(word) : read_argument(word);
    }
  }

  bool read_flag(const Word& word) {
    if (const auto outcome = find_named<Outcome>(lower_case(word.value))) {
      if (outcome == Outcome::empty && !can_poll(meaning_) && !draft_.raw) refuse(word);
      draft_.outcome = outcome;
      return true;
    }
    if (word.is("cancelled") && lists_completions()) return completion().cancelled = true;
    if (word.is("in-place")) return draft_.call.in_place = true;
    if (word.is("ignore-status")) return draft_.call.status_ignored = true;
    if (word.is("uncommitted")) return draft_.call.uncommitted = true;
    if (word.is("large-counts")) return draft_.call.large_counts = true;
    if (word.is("empty-group")) return draft_.call.empty_group = true;
    if (word.is("worked")) return draft_.timing.worked = true;
    if (!word.is("high") && !word.is("exclusive") && !word.is("nocheck")) return false;
    read_key({lower_case(word.value), "1"});
    return true;
  }

  // A bare word before the arrow is the handle that the call works on.
  void read_argument(const Word& word) {
    if (takes_requests(meaning_)) return read_requests(word.value);
    const bool is_comm = needs_comm(meaning_) || scope_->handles().knows(word.value, Object::communicator);
    const std::string key = is_comm ? "comm" : "handle";
    if (find_key(key, draft_.call.function, false) == nullptr) refuse(word);
    if (is_handle_name(word.value) &&
        !scope_->handles().knows(word.value, is_comm ? Object::communicator : handle_object(meaning_)) &&
        !did_you_mean(word.value, split(keys_of(draft_.call.function), ',')).empty()) {
      refuse(word);
    }
    read_key({key, word.value});
  }

  // A bare word after the arrow names what the call made, or a request that it completed.
  void read_result(const Word& word) {
    if (lists_completions()) {
      for (const std::string_view name : split(word.value, ',')) draft_.completions.push_back({std::string(name)});
    } else if (makes_handle(meaning_) && !draft_.made) {
      draft_.made = word.value;
    } else if (makes_request(meaning_) && !draft_.request) {
      draft_.request = word.value;
    } else {
      refuse_word(word, "the result of " + std::string(name_of(draft_.call.function)), "unfinished, empty, error");
    }
  }

  void read_requests(std::string_view names) {
    draft_.items = ListId::none;
    if (equals_ignoring_case(names, "none")) return;
    for (const std::string_view name : split(names, ',')) {
      requests_.push_back(raw(scope_->handles().resolve(name, Object::request)));
    }
  }

  bool read_status(const Word& word) {
    const std::string& key = word.key;
    if (key == "index" && lists_completions()) {
      draft_.completions.push_back({.position = read_integer(word.value, *variables_, 0, INT32_MAX)});
      return true;
    }
    if (key != "from" && key != "source" && key != "tag" && key != "bytes") return false;
    const bool has_status = find_key("from", draft_.call.function, draft_.raw) != nullptr;
    if (!lists_completions() && !has_status)
      refuse_word(word, "the result of " + std::string(name_of(draft_.call.function)), "");
    if (!lists_completions() && meaning_.form != Form::blocking && meaning_.form != Form::poll && !draft_.raw) {
      throw InputError(
          "what a nonblocking receive met belongs to the call that completes it, as in 'Wait r -> from=1'");
    }
    const bool of_request = lists_completions() && !(draft_.raw && draft_.completions.empty());
    StatusDraft& status = of_request ? completion().status : draft_.status;
    if (key == "tag" ? status.tag.has_value() : key == "bytes" ? status.size.has_value() : status.source.has_value()) {
      throw InputError(in_quotes(key) + " is given twice for one result");
    }
    if (key == "tag") {
      status.tag = read_tag(word.value, *variables_);
    } else if (key == "bytes") {
      status.size = Bytes{static_cast<std::uint64_t>(read_size(word.value, *variables_))};
    } else {
      status.source = read_rank(word.value, *variables_);
    }
    return true;
  }

  void read_key(const Word& word) {
    const Key* const key = find_key(word.key, draft_.call.function, draft_.raw);
    if (key == nullptr) refuse(word);
    const std::size_t slot = index(key->field == Field::bytes ? Field::count : key->field) * 3 + index(key->half);
    if (given_[slot]) throw InputError(in_quotes(word.key) + " repeats what the call already says");
    given_[slot] = true;
    if (key->field >= Field::at) return read_timing(key->field, word.value);
    if (key->field < Field::peer) return read_field(key->field, word.value);
    const std::array sides{&draft_.both, &draft_.send, &draft_.receive};
    read_side(key->field, word.value, *sides.at(index(key->half)));
  }

  ListId list_from(std::string_view text) { return scope_->intern(read_list(text, *variables_)); }

  void read_field(Field field, const std::string& text) {
    switch (field) {
      case Field::comm: draft_.comm = scope_->handles().resolve(text, Object::communicator); break;
      case Field::handle: draft_.handle = scope_->handles().resolve(text, handle_object(meaning_)); break;
      case Field::made: draft_.made = text; break;
      case Field::request: draft_.request = text; break;
      case Field::own_rank: draft_.own_rank = read_integer(text, *variables_, 0, INT32_MAX); break;
      case Field::root: draft_.root = read_rank(text, *variables_); break;
      case Field::reduction: draft_.reduction = read_named<Reduction>(text, "mpi_", "reduction"); break;
      case Field::results: draft_.call.results = list_from(text); break;
      case Field::text: draft_.text = scope_->trace().texts.intern(text); break;
      case Field::usage: draft_.call.usage = list_from(text); break;
      case Field::agreed: draft_.call.agreed = list_from(text); break;
      case Field::displacement: draft_.call.displacement = evaluate(text, *variables_); break;
      case Field::displacements: draft_.call.displacements = list_from(text); break;
      case Field::conflicts: draft_.call.conflicts = list_from(text); break;
      case Field::assertions: draft_.call.assertions = read_assertions(text); break;
      case Field::base: draft_.call.base = read_named<Address>(text, "mpi_buffer_", "base"); break;
      case Field::value: draft_.value = value_from(text); break;
      default:
        if (takes_requests(meaning_)) return read_requests(text);
        draft_.items = list_from(text);
    }
  }

  std::int64_t value_from(std::string_view text) const {
    const auto* const level = std::ranges::find(thread_levels, lower_case(text));
    if (meaning_.action == Action::init && level != thread_levels.end()) return level - thread_levels.begin();
    return key_for(Field::value, Half::both, draft_.call.function) == "size" ? read_size(text, *variables_)
                                                                             : evaluate(text, *variables_);
  }

  void read_side(Field field, std::string_view text, SideDraft& side) {
    switch (field) {
      case Field::peer: side.peer = read_rank(text, *variables_); break;
      case Field::tag: side.tag = read_tag(text, *variables_); break;
      case Field::count: side.count = evaluate(text, *variables_); break;
      case Field::bytes: side.bytes = read_size(text, *variables_); break;
      case Field::type: side.type = scope_->type_named(text); break;
      case Field::counts: side.counts = list_from(text); break;
      case Field::peers: side.peers = list_from(text); break;
      default:
        List types;
        for (const std::string_view name : split(text, ',')) types.push_back(raw(scope_->type_named(name)));
        side.types = scope_->intern(types);
    }
  }

  void read_timing(Field field, std::string_view text) {
    Timing& timing = draft_.timing;
    if (field == Field::at) timing.start = read_time(text);
    if (field == Field::after) timing.start += read_time(text);
    if (field == Field::took) timing.duration = read_time(text);
    if (field == Field::repeats)
      timing.repeats = static_cast<std::uint64_t>(read_integer(text, *variables_, 0, INT64_MAX));
    if (std::chrono::abs(timing.start) > trace_limits::time) throw InputError("the clock passes 73 years");
  }

  Semantics meaning_;
  Scope* scope_;
  const Variables* variables_;
  Draft draft_;
  std::bitset<(index(Field::repeats) + 1) * 3> given_;
  List requests_;
  Stack stack_;
};

}  // namespace

Function function_named(std::string_view name) {
  if (const auto function = find_function(name)) return *function;
  std::vector<std::string_view> known{"repeat",   "compute", "process", "exited", "signalled",
                                      "vanished", "stopped", "ranks",   "library"};
  for (const std::string_view function : function_table::names) known.push_back(function.substr(4));
  const bool prefixed = lower_case(name).starts_with("mpi_");
  throw InputError(in_quotes(name) + " is no MPI function that a trace can hold" +
                   did_you_mean(name.substr(prefixed ? 4 : 0), known));
}

Draft read_draft(Function function, std::span<const Word> words, Scope& scope) {
  return DraftReader(function, scope).read(words);
}

}  // namespace mpirewind::text_format
