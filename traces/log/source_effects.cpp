#include "traces/log/source_effects.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Write = SourceFlow::Write;

bool selects_member(const std::string& token) { return is_one_of(token, {".", "->", "%"}); }

class EffectReader {
 public:
  EffectReader(Tokens tokens, Language language) : tokens_(tokens), language_(language) {}

  SourceFlow::Effects read() && {
    int depth = 0;
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      const std::string& token = tokens_[at];
      depth += nesting_of(token);
      // Elsewhere this names an argument.
      if ((token == "=" && (depth == 0 || language_ == Language::c)) || token == ":=") read_assignment(at);
      if (is_one_of(token, {"++", "--", "+=", "-="})) read_count(at);
      if (is_one_of(token, {"*=", "/=", "|=", "&=", "="}) && language_ < Language::fortran) read_update(at);
      if (token == "(" && at > 0 && is_function(at - 1)) read_call(at);
      if (is_one_of(token, {"make_unique", "make_shared"}) && at + 2 < tokens_.size())
        effects_.calls.push_back({tokens_[at + 2]});
    }
    if (language_ == Language::python && !tokens_.empty() && tokens_.front() == "for") {
      for (const std::string& name : Tokens(tokens_.begin() + 1, std::ranges::find(tokens_, "in")))
        if (is_identifier(name)) effects_.writes.push_back({name, Write::Kind::counts, tokens_});
    }
    return std::move(effects_);
  }

 private:
  void add(std::optional<Write> write, Tokens value, bool by_call = false) {
    if (!write) return;
    write->value = value;
    write->by_call = by_call;
    effects_.writes.push_back(*std::move(write));
  }

  void read_assignment(std::size_t at) {
    const Tokens value = first_expression(tokens_.subspan(at + 1));
    if (tokens_.front() == "auto" && at > 1 && tokens_[at - 1] == "]") {
      for (const std::string& name : tokens_.subspan(1, at - 1))
        if (is_identifier(name)) add(Write{name}, value);
      return;
    }
    std::optional<Write> write = place_ending(tokens_.first(at), language_);
    if (!write) return;
    const bool adds_to_itself = value.size() > 1 && value[0] == write->name && is_one_of(value[1], {"+", "-"});
    if (adds_to_itself || (language_ >= Language::fortran && tokens_.front() == "do"))
      write->kind = Write::Kind::counts;
    write->adds = adds_to_itself;
    add(write, value);
  }

  void read_count(std::size_t at) {
    const bool is_prefix = tokens_[at][1] != '=' && at + 1 < tokens_.size() && is_identifier(tokens_[at + 1]);
    Tokens place = is_prefix ? first_expression(tokens_.subspan(at + 1)) : tokens_.first(at);
    const auto compares = [](const std::string& token) { return is_one_of(token, {"<", ">", "<=", ">=", "==", "!="}); };
    if (is_prefix) place = {place.begin(), std::ranges::find_if(place, compares)};
    std::optional<Write> write = place_ending(place, language_);
    if (write && write->kind == Write::Kind::assigns) write->kind = Write::Kind::counts;
    if (write) write->adds = true;
    add(write, tokens_[at][1] == '=' ? first_expression(tokens_.subspan(at)) : tokens_.subspan(at, 1));
  }

  // Such as `h *= 0.5` and `tag %= 100`. The value begins with the name.
  void read_update(std::size_t at) {
    std::size_t sign = at;
    while (sign > 0 && is_one_of(tokens_[sign - 1], {"%", "^", "<<", ">>", "/", "*"})) --sign;
    if (sign == 0 || (sign == at && tokens_[at] == "=")) return;
    if (const auto write = place_ending(tokens_.first(sign), language_)) {
      const auto name = std::ranges::find(tokens_, write->name) - tokens_.begin();
      add(write, first_expression(tokens_.subspan(static_cast<std::size_t>(name))));
    }
  }

  bool is_function(std::size_t at) const {
    return is_identifier(tokens_[at]) &&
           !is_one_of(tokens_[at], {"if", "elif", "elseif", "for", "while", "switch", "return", "sizeof", "not", "and",
                                    "or", "in", "catch", "case"});
  }

  void read_call(std::size_t open) {
    SourceFlow::FunctionCall call{tokens_[open - 1]};
    if (open > 2 && selects_member(tokens_[open - 2])) {
      if (const auto receiver = place_ending(tokens_.first(open - 2), language_)) call.receiver = receiver->name;
    }
    for (Tokens rest = tokens_.first(closing_bracket(tokens_, open)).subspan(open + 1); !rest.empty();) {
      call.arguments.push_back(first_expression(rest));
      rest = rest.subspan(std::min(call.arguments.back().size() + 1, rest.size()));
    }
    // `Ring ring(n)` calls the constructor.
    const bool constructs = language_ == Language::c && open == 2 && is_identifier(tokens_[0]) &&
                            std::isupper(static_cast<unsigned char>(tokens_[0].front())) != 0;
    if (constructs) effects_.calls.push_back({tokens_[0], "", call.arguments});
    const bool is_mpi4py = language_ == Language::python && !call.receiver.empty() &&
                           std::isupper(static_cast<unsigned char>(call.name.front())) != 0;
    call.is_mpi = is_mpi4py || lower_case(call.name).starts_with("mpi_");
    const auto adds = [&](const char* verb) { return call.name.starts_with(verb); };
    if (!call.receiver.empty() &&
        std::ranges::any_of(std::array{"insert", "emplace", "try_emplace", "push", "append", "add", "put", "set"},
                            adds))
      add(Write{call.receiver, Write::Kind::stores, {}, true, true}, tokens_, true);
    read_results(call, open > 1 && tokens_[open - 2] == "call");
    effects_.calls.push_back(std::move(call));
  }

  // MPI gives its results last, and in Fortran before the error code.
  void read_results(const SourceFlow::FunctionCall& call, bool is_subroutine) {
    for (std::size_t nth = 0; nth < call.arguments.size(); ++nth) {
      const Tokens argument = call.arguments[nth];
      const std::size_t from_end = call.arguments.size() - nth;
      if (argument.empty()) continue;
      if (argument.front() == "&" || (is_subroutine && from_end <= 2)) {
        add(place_ending(argument, language_), tokens_, true);
      } else if (call.is_mpi && language_ == Language::c && from_end == 1 && makes_object(call.name)) {
        add(Write{argument.front(), Write::Kind::stores}, tokens_, true);
      }
    }
  }

  static bool makes_object(const std::string& function) {
    const auto has = [&](const char* part) { return function.find(part) != std::string::npos; };
    return std::ranges::any_of(std::array{"dup", "split", "create", "_Type_", "_Group_", "_Cart_sub", "_init", "_open"},
                               has);
  }

  Tokens tokens_;
  Language language_;
  SourceFlow::Effects effects_;
};

}  // namespace

SourceFlow::Effects effects_in(Tokens statement, Language language) { return EffectReader(statement, language).read(); }

std::optional<Write> place_ending(Tokens tokens, Language language) {
  std::size_t end = tokens.size();
  for (int depth = 0; end > 0 && (depth < 0 || nesting_of(tokens[end - 1]) < 0);) depth += nesting_of(tokens[--end]);
  if (end == 0 || !is_identifier(tokens[end - 1])) return std::nullopt;
  const bool is_member = end > 1 && selects_member(tokens[end - 2]);
  const bool is_pointed_to = language == Language::c && end == 2 && tokens.front() == "*";
  const bool is_whole = end == tokens.size() && !is_member && !is_pointed_to;
  const bool in_table = end < tokens.size() || (is_member && end > 2 && nesting_of(tokens[end - 3]) < 0);
  return Write{tokens[end - 1], is_whole ? Write::Kind::assigns : Write::Kind::stores, {}, in_table};
}

Tokens first_expression(Tokens tokens) {
  int depth = 0;
  const auto ends_it = [&](const std::string& token) {
    return (depth += nesting_of(token)) < 0 || (depth == 0 && (token == "," || token == ";"));
  };
  return {tokens.begin(), std::ranges::find_if(tokens, ends_it)};
}

}  // namespace mpirewind
