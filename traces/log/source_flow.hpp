// Which statements of a source file change which names, and so where a value may come from. A member goes by its own
// name, whatever it belongs to.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/log/source_statements.hpp"

namespace mpirewind {

using Names = std::set<std::string>;

bool has_any_of(Tokens tokens, const Names& names);
// In either case.
bool contains_any_of(const std::string& name, std::initializer_list<const char*> parts);

class SourceFlow {
 public:
  struct FunctionCall {
    std::string name;
    std::string receiver;  // of a method
    std::vector<Tokens> arguments;
    bool is_mpi = false;
  };

  struct Write {
    enum class Kind : std::uint8_t {
      assigns,  // a whole variable
      counts,   // up or down, or as the variable of a loop
      stores,   // into an element or a member, through a pointer, or by a container's method
    };

    std::string name;
    Kind kind = Kind::assigns;
    Tokens value;           // the whole statement, if a call gives it
    bool in_table = false;  // as one of several, and not in place of the last
    bool adds = false;      // to what it held
    bool by_call = false;   // so that its value is not computed from the statement
  };

  struct Effects {
    std::vector<FunctionCall> calls;
    std::vector<Write> writes;
  };

  // The statements from `first` up to `end`.
  struct Stretch {
    std::size_t first = 0;
    std::size_t end = 0;

    bool holds(std::size_t statement) const { return statement >= first && statement < end; }
    bool has_any(const auto& is_wanted) const {
      for (std::size_t statement = first; statement < end; ++statement) {
        if (is_wanted(statement)) return true;
      }
      return false;
    }
  };

  // What a value is computed from, in one pass of the outermost loop around it or else of its function.
  struct Origins {
    std::set<std::size_t> statements;
    Names names;
    Names carried;  // those that may have kept their value from an earlier pass
  };

  SourceFlow(std::string_view text, Language language);
  SourceFlow(const SourceFlow&) = delete;

  Language language() const { return language_; }
  std::size_t size() const { return statements_.size(); }
  const SourceStatement& operator[](std::size_t statement) const { return statements_[statement]; }
  const Effects& effects_of(std::size_t statement) const { return effects_[statement]; }
  bool begins_with(std::size_t statement, std::initializer_list<std::string_view> words) const;
  bool is_loop(std::size_t statement) const { return begins_with(statement, {"for", "while", "do"}); }
  bool checks_for_error(std::size_t branch) const;
  // A branch takes in those that follow it, and a `try` its handlers.
  std::size_t end_of_branches(std::size_t first) const;

  bool defines_function(std::size_t statement) const {
    return std::ranges::binary_search(function_headers_, statement);
  }
  // Empty if the statement defines none.
  std::string name_of_function(std::size_t header) const;
  Stretch function_around(std::size_t statement) const;
  // Whether it goes to code that is neither in this file, nor MPI's, nor the language's own.
  bool is_foreign(const FunctionCall& call) const;
  // The functions of this file that these statements call, directly or not.
  std::vector<Stretch> functions_called_by(const std::vector<Stretch>& callers) const;
  // Each argument of a call to a function of this file, with the declaration of its parameter up to the name.
  std::vector<std::pair<Tokens, Tokens>> parameters_given_by(const FunctionCall& call) const;
  // These statements and those functions.
  std::vector<Stretch> code_run_by(Stretch statements) const;
  bool any_call_in(Stretch statements, const std::function<bool(const FunctionCall&)>& is_wanted) const;
  // These too look at the code that the statements run. A call's name need only contain one of the parts.
  bool mentions(Stretch statements, const Names& names) const;
  bool calls_mpi(Stretch statements, std::initializer_list<const char*> parts) const;
  bool calls_method(Stretch statements, std::initializer_list<const char*> parts) const;
  // Whether an arm leaves neither its loop nor its function, and does not end MPI.
  bool goes_on_after(Stretch arm) const;

  // Of an expression in a statement. They take in the conditions under which each value is given.
  Origins origins_of(Tokens expression, std::size_t statement) const;
  // These, and all in the file that are computed from them: by assignment, as parameters or results, or by counting in
  // a `while`.
  Names names_that_follow(Names names) const;

 private:
  void add_follower(Tokens value, const std::string& follower);
  void add_length_followers(const FunctionCall& call, std::size_t statement);
  void add_member_followers(Tokens header);
  void add_followers(std::size_t statement);
  std::vector<std::pair<Tokens, Tokens>> parameters_given_by(const FunctionCall& call, std::size_t header) const;
  bool writes_through(Tokens parameter, std::size_t header) const;
  std::string function_defined_by(std::size_t statement) const;
  Stretch pass_around(std::size_t statement) const;
  std::vector<std::size_t> writers_reaching(const std::string& name, std::size_t statement, Stretch pass,
                                            Origins& origins) const;

  Language language_;
  std::vector<SourceStatement> statements_;
  std::vector<Effects> effects_;
  std::map<std::string, std::vector<std::size_t>> writers_;
  std::map<std::string, Names> followers_;  // computed directly from each name
  std::vector<std::size_t> function_headers_;
  std::vector<std::string> function_names_;  // of each
  std::multimap<std::string, std::size_t> functions_;
};

}  // namespace mpirewind
