#include "traces/log/source_flow.hpp"

#include <algorithm>
#include <utility>

#include "traces/log/source_effects.hpp"
#include "traces/text.hpp"

namespace mpirewind {

bool has_any_of(Tokens tokens, const Names& names) {
  return std::ranges::any_of(tokens, [&](const std::string& name) { return names.contains(name); });
}

bool contains_any_of(const std::string& name, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(
      parts, [lower = lower_case(name)](const char* part) { return lower.find(part) != std::string::npos; });
}

SourceFlow::SourceFlow(std::string_view text, Language language)
    : language_(language), statements_(statements_in_source(text, language)) {
  for (std::size_t statement = 0; statement < size(); ++statement) {
    const std::string function = function_defined_by(statement);
    effects_.push_back(function.empty() ? effects_in(statements_[statement].tokens, language) : Effects());
    for (const Write& write : effects_.back().writes) writers_[write.name].push_back(statement);
    if (function.empty()) continue;
    function_headers_.push_back(statement);
    function_names_.push_back(function);
    functions_.emplace(function, statement);
  }
  for (std::size_t statement = 0; statement < size(); ++statement) add_followers(statement);
}

bool SourceFlow::begins_with(std::size_t statement, std::initializer_list<std::string_view> words) const {
  return !statements_[statement].tokens.empty() && is_one_of(statements_[statement].tokens.front(), words);
}

bool SourceFlow::checks_for_error(std::size_t branch) const {
  return std::ranges::any_of(statements_[branch].tokens, [](const std::string& name) {
    return contains_any_of(name, {"err", "status", "success", "fail"}) || lower_case(name).ends_with("stat") ||
           name == "rc" || name == "ret";
  });
}

std::size_t SourceFlow::end_of_branches(std::size_t first) const {
  std::size_t end = statements_[first].end;
  while (end < size() && begins_with(end, {"else", "elif", "elseif", "except", "catch", "case"}))
    end = statements_[end].end;
  return end;
}

std::string SourceFlow::function_defined_by(std::size_t statement) const {
  const Tokens tokens = statements_[statement].tokens;
  if (language_ != Language::c) {
    const auto keyword = std::ranges::find_if(tokens, [&](const std::string& token) {
      return language_ == Language::python ? token == "def" : is_one_of(token, {"subroutine", "function", "program"});
    });
    return tokens.end() - keyword > 1 && tokens.front() != "end" ? keyword[1] : "";
  }
  const auto open = std::ranges::find(tokens, "(");
  const bool is_inside_one = !function_headers_.empty() && statement < statements_[function_headers_.back()].end;
  const bool has_body = statements_[statement].end > statement + 1;
  if (is_inside_one || !has_body || open == tokens.end() || open == tokens.begin()) return "";
  return is_loop(statement) || begins_with(statement, {"if", "switch"}) ? "" : open[-1];
}

std::string SourceFlow::name_of_function(std::size_t header) const {
  const auto found = std::ranges::lower_bound(function_headers_, header);
  return defines_function(header) ? function_names_[static_cast<std::size_t>(found - function_headers_.begin())] : "";
}

bool SourceFlow::is_foreign(const FunctionCall& call) const {
  const std::string& name = call.name;
  const bool is_of_the_language =
      name.starts_with("str") || name.starts_with("mem") || name.ends_with("alloc") || name.ends_with("sleep") ||
      name.find("print") != std::string::npos ||
      (call.receiver.empty() && is_one_of(name, {"mod", "len", "range", "int", "atoi", "puts", "fputs", "fflush",
                                                 "write", "free", "exit", "abort", "assert", "this_image"}));
  return !call.is_mpi && !is_of_the_language && !functions_.contains(name);
}

// The body of a procedure in Fortran need not be indented.
SourceFlow::Stretch SourceFlow::function_around(std::size_t statement) const {
  const auto next = std::ranges::upper_bound(function_headers_, statement);
  const std::size_t limit = next == function_headers_.end() ? size() : *next;
  if (next == function_headers_.begin()) return {0, limit};
  const std::size_t end = language_ >= Language::fortran ? limit : statements_[next[-1]].end;
  return statement < end ? Stretch{next[-1], end} : Stretch{end, limit};
}

std::vector<SourceFlow::Stretch> SourceFlow::functions_called_by(const std::vector<Stretch>& callers) const {
  std::vector<Stretch> found = callers;
  Names seen;
  for (std::size_t nth = 0; nth < found.size(); ++nth) {
    for (std::size_t statement = found[nth].first; statement < found[nth].end; ++statement) {
      for (const FunctionCall& call : effects_[statement].calls) {
        if (!seen.insert(call.name).second) continue;
        for (auto [one, end] = functions_.equal_range(call.name); one != end; ++one)
          found.push_back(function_around(one->second));
      }
    }
  }
  return {found.begin() + std::ssize(callers), found.end()};
}

std::vector<SourceFlow::Stretch> SourceFlow::code_run_by(Stretch statements) const {
  std::vector<Stretch> code = functions_called_by({statements});
  code.insert(code.begin(), statements);
  return code;
}

bool SourceFlow::any_call_in(Stretch statements, const std::function<bool(const FunctionCall&)>& is_wanted) const {
  for (const Stretch part : code_run_by(statements)) {
    for (std::size_t statement = part.first; statement < part.end; ++statement) {
      if (std::ranges::any_of(effects_[statement].calls, is_wanted)) return true;
    }
  }
  return false;
}

bool SourceFlow::mentions(Stretch statements, const Names& names) const {
  return std::ranges::any_of(code_run_by(statements), [&](Stretch part) {
    return part.has_any([&](std::size_t one) { return has_any_of(statements_[one].tokens, names); });
  });
}

bool SourceFlow::calls_mpi(Stretch statements, std::initializer_list<const char*> parts) const {
  return any_call_in(statements,
                     [&](const FunctionCall& call) { return call.is_mpi && contains_any_of(call.name, parts); });
}

bool SourceFlow::calls_method(Stretch statements, std::initializer_list<const char*> parts) const {
  return any_call_in(statements, [&](const FunctionCall& call) {
    return !call.is_mpi && !call.receiver.empty() && contains_any_of(call.name, parts);
  });
}

bool SourceFlow::goes_on_after(Stretch arm) const {
  return arm.end > arm.first && !begins_with(arm.end - 1, {"break", "return", "goto", "exit", "stop"}) &&
         !calls_mpi(arm, {"finalize", "abort"});
}

SourceFlow::Stretch SourceFlow::pass_around(std::size_t statement) const {
  const Stretch function = function_around(statement);
  Stretch pass = function;
  for (std::size_t outer = statement; function.holds(outer); outer = statements_[outer].parent) {
    if (is_loop(outer)) pass = {outer, statements_[outer].end};
  }
  return pass;
}

// An assignment that every way to the statement passes hides those before it.
std::vector<std::size_t> SourceFlow::writers_reaching(const std::string& name, std::size_t statement, Stretch pass,
                                                      Origins& origins) const {
  std::vector<std::size_t> found;
  if (const auto all = writers_.find(name); all != writers_.end())
    found.assign(std::ranges::lower_bound(all->second, pass.first), std::ranges::lower_bound(all->second, pass.end));
  const auto before = std::ranges::lower_bound(found, statement);
  for (auto writer = before; writer != found.begin();) {
    const std::size_t parent = statements_[*--writer].parent;
    const auto assigns = [&](const Write& write) { return write.name == name && write.kind == Write::Kind::assigns; };
    if ((parent == SourceStatement::none || statement < statements_[parent].end) &&
        std::ranges::any_of(effects_[*writer].writes, assigns))
      return {writer, before};
  }
  origins.carried.insert(name);
  return found;
}

SourceFlow::Origins SourceFlow::origins_of(Tokens expression, std::size_t statement) const {
  const Stretch pass = pass_around(statement);
  Origins origins;
  std::vector<std::pair<Tokens, std::size_t>> open{{expression, statement}};
  while (!open.empty()) {
    const auto [tokens, user] = open.back();
    open.pop_back();
    for (const std::string& name : tokens) {
      if (!is_identifier(name)) continue;
      origins.names.insert(name);
      for (std::size_t writer : writers_reaching(name, user, pass, origins)) {
        // What MPI gives does not follow from its other arguments.
        while (origins.statements.insert(writer).second) {
          if (std::ranges::none_of(effects_[writer].calls, &FunctionCall::is_mpi))
            open.emplace_back(statements_[writer].tokens, writer);
          writer = statements_[writer].parent;
          if (!pass.holds(writer) || Stretch{writer, statements_[writer].end}.holds(statement)) break;
        }
      }
    }
  }
  return origins;
}

void SourceFlow::add_follower(Tokens value, const std::string& follower) {
  for (const std::string& name : value) {
    if (is_identifier(name)) followers_[name].insert(follower);
  }
}

// Whether the caller sees what the function stores in this parameter.
bool SourceFlow::writes_through(Tokens parameter, std::size_t header) const {
  const auto writers = writers_.find(parameter.back());
  const bool is_reference = language_ >= Language::fortran || std::ranges::count(parameter, "&") > 0;
  const auto is_seen = [&](const Write& write) {
    return write.name == parameter.back() && (is_reference || write.kind == Write::Kind::stores);
  };
  return writers != writers_.end() && std::ranges::any_of(writers->second, [&](std::size_t writer) {
           return function_around(header).holds(writer) && std::ranges::any_of(effects_[writer].writes, is_seen);
         });
}

std::vector<std::pair<Tokens, Tokens>> SourceFlow::parameters_given_by(const FunctionCall& call,
                                                                       std::size_t header) const {
  std::vector<std::pair<Tokens, Tokens>> given;
  const Tokens tokens = statements_[header].tokens;
  const auto named = static_cast<std::size_t>(std::ranges::find(tokens, call.name) - tokens.begin());
  Tokens rest = tokens.subspan(std::min(named + 2, tokens.size()));
  if (language_ == Language::python && rest.size() > 1 && rest.front() == "self") rest = rest.subspan(2);
  for (const Tokens argument : call.arguments) {
    const Tokens declared = first_expression(rest);
    rest = rest.subspan(std::min(declared.size() + 1, rest.size()));
    const auto is_suffix = [&](const std::string& token) { return is_one_of(token, {"[", "=", ":"}); };
    const Tokens parameter(declared.begin(), std::ranges::find_if(declared, is_suffix));
    if (!parameter.empty() && is_identifier(parameter.back())) given.emplace_back(argument, parameter);
  }
  return given;
}

std::vector<std::pair<Tokens, Tokens>> SourceFlow::parameters_given_by(const FunctionCall& call) const {
  std::vector<std::pair<Tokens, Tokens>> given;
  for (auto [one, end] = functions_.equal_range(call.name); one != end; ++one)
    std::ranges::copy(parameters_given_by(call, one->second), std::back_inserter(given));
  return given;
}

// A container follows the length that it is made with or given, and a string what is printed into it.
void SourceFlow::add_length_followers(const FunctionCall& call, std::size_t statement) {
  const Tokens tokens = statements_[statement].tokens;
  const auto name = std::ranges::find(tokens, call.name);
  if (call.is_mpi || call.arguments.empty() || name == tokens.end()) return;
  const std::string before = name == tokens.begin() ? "" : name[-1];
  const bool is_declared =
      language_ == Language::c
          ? (!before.empty() && is_identifier(before) && !is_one_of(before, {"return", "new", "else"})) ||
                (is_one_of(before, {">", ">>", ","}) && has_any_of(tokens, {"::", "vector"}) &&
                 !functions_.contains(call.name) && !has_any_of(tokens, {"="}))
          : tokens.front() == "allocate";
  const bool is_resized = !call.receiver.empty() && is_one_of(call.name, {"resize", "assign"});
  for (const Tokens argument : call.arguments) {
    if (is_declared || is_resized) add_follower(argument, is_resized ? call.receiver : call.name);
    if (is_one_of(call.name, {"sprintf", "snprintf"}) && !call.arguments[0].empty())
      add_follower(argument, call.arguments[0].back());
  }
}

// Those of `Ring(int n) : size_(n), next_{0}`.
void SourceFlow::add_member_followers(Tokens header) {
  const auto open = static_cast<std::size_t>(std::ranges::find(header, "(") - header.begin());
  for (std::size_t at = closing_bracket(header, open) + 2; at + 1 < header.size(); ++at) {
    if (!is_identifier(header[at]) || nesting_of(header[at + 1]) <= 0) continue;
    const std::size_t end = closing_bracket(header, at + 1);
    add_follower(header.first(end).subspan(at + 1), header[at]);
    at = end;
  }
}

void SourceFlow::add_followers(std::size_t statement) {
  const Tokens tokens = statements_[statement].tokens;
  const std::size_t parent = statements_[statement].parent;
  const bool is_in_while = parent != SourceStatement::none && begins_with(parent, {"while"});
  for (const Write& write : effects_[statement].writes) {
    if (!write.by_call && !(write.kind == Write::Kind::counts && is_loop(statement) && language_ == Language::python))
      add_follower(write.value, write.name);
    if (is_in_while && write.kind == Write::Kind::counts) add_follower(statements_[parent].tokens, write.name);
  }
  for (const FunctionCall& call : effects_[statement].calls) {
    add_length_followers(call, statement);
    for (auto [one, end] = functions_.equal_range(call.name); one != end; ++one) {
      for (const auto& [argument, parameter] : parameters_given_by(call, one->second)) {
        add_follower(argument, parameter.back());
        if (const auto place = place_ending(argument, language_); place && writes_through(parameter, one->second))
          add_follower(parameter.last(1), place->name);
      }
    }
  }
  if (language_ == Language::c && defines_function(statement)) add_member_followers(tokens);
  if (!begins_with(statement, {"return"})) return;
  if (const std::string function = name_of_function(function_around(statement).first); !function.empty())
    add_follower(tokens, function);
}

Names SourceFlow::names_that_follow(Names names) const {
  std::vector<std::string> open(names.begin(), names.end());
  while (!open.empty()) {
    const auto found = followers_.find(open.back());
    open.pop_back();
    if (found == followers_.end()) continue;
    std::ranges::copy_if(found->second, std::back_inserter(open),
                         [&](const std::string& name) { return names.insert(name).second; });
  }
  return names;
}

}  // namespace mpirewind
