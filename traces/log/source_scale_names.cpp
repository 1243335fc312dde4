#include "traces/log/source_scale_names.hpp"

#include <algorithm>

#include "traces/log/source_constants.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

void read_call(const SourceFlow::FunctionCall& call, ScaleNames& names) {
  const std::string name = lower_case(call.name);
  const auto result = [&](std::size_t nth, Names& into) {
    if (nth < call.arguments.size() && !call.arguments[nth].empty()) into.insert(call.arguments[nth].back());
  };
  if (name == "mpi_comm_rank") result(1, names.ranks);
  if (name == "mpi_comm_size") result(1, names.sizes);
  if (name == "mpi_dims_create") result(2, names.following_ranks);
  if (name == "mpi_cart_coords") result(3, names.following_ranks);
  for (std::size_t nth = 1; nth < call.arguments.size() && communicates(call); ++nth)
    names.steering.insert(call.arguments[nth].begin(), call.arguments[nth].end());
}

// Where the program's input comes from, whatever main() calls its arguments.
Names input_sources(const SourceFlow& source) {
  Names sources{"argv", "optarg", "getenv", "environ", "parse_args", "scanf", "fscanf", "sscanf"};
  for (std::size_t header = 0; header < source.size(); ++header) {
    const Tokens tokens = source[header].tokens;
    if (source.name_of_function(header) == "main" && has_any_of(tokens, {"char"}))
      sources.insert(*std::find_if(tokens.rbegin(), tokens.rend(), is_identifier));
  }
  return sources;
}

void read_write(const SourceFlow& source, std::size_t statement, const SourceFlow::Write& write, const Names& sources,
                ScaleNames& names) {
  const bool is_python = source.language() == Language::python;
  const auto asks_for = [&](const char* method, const char* attribute) {
    return has_any_of(write.value, {method}) ||
           (is_python && write.value.size() > 2 && write.value.end()[-2] == "." && write.value.back() == attribute);
  };
  if (asks_for("Get_rank", "rank") || has_any_of(write.value, {"this_image"})) names.ranks.insert(write.name);
  if (asks_for("Get_size", "size") || has_any_of(write.value, {"num_images"})) names.sizes.insert(write.name);
  if (has_any_of(write.value, sources)) {
    if (!write.adds && !has_any_of(write.value, {"MPI_Init", "MPI_Init_thread"}) && write.name != "argc" &&
        !sources.contains(write.name))
      names.inputs.insert(write.name);
  } else if (write.kind == SourceFlow::Write::Kind::counts || source.is_loop(statement) ||
             (write.by_call &&
              std::ranges::any_of(source.effects_of(statement).calls, &SourceFlow::FunctionCall::is_mpi))) {
    names.varying.insert(write.name);
  }
  // An array carries its length to mpi4py.
  if (is_python) names.steering.insert(write.name);
}

// A script need not give its rank or its size a name.
void read_queries(Tokens tokens, ScaleNames& names) {
  for (std::size_t at = 2; at < tokens.size(); ++at) {
    if (tokens[at - 1] != "." || !contains_any_of(tokens[at - 2], {"comm", "world"})) continue;
    if (is_one_of(tokens[at], {"rank", "Get_rank"})) names.ranks.insert(tokens[at]);
    if (is_one_of(tokens[at], {"size", "Get_size"})) names.sizes.insert(tokens[at]);
  }
}

void read_declaration(Tokens tokens, Names& reals) {
  int depth = 0;
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    depth += nesting_of(tokens[at]);
    const bool is_declared =
        is_one_of(tokens[at - 1], {"double", "float", "real", "precision", "::"}) ||
        (depth == 0 && (tokens[at - 1] == "," ||
                        (tokens[at - 1] == "*" && at > 1 && is_one_of(tokens[at - 2], {",", "double", "float"}))));
    if (is_declared && is_identifier(tokens[at])) reals.insert(tokens[at]);
  }
}

// Bit-fields, and single numbers of a small type.
void read_narrow_names(Tokens tokens, Names& narrow) {
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    const std::string next = at + 1 < tokens.size() ? tokens[at + 1] : ";";
    const bool is_small = is_one_of(tokens[at - 1], {"char", "short", "uint8_t", "int8_t", "uint16_t", "int16_t"});
    const bool is_field = next == ":" && is_one_of(tokens[at - 1], {"unsigned", "int", "uint32_t", "uint64_t", "long"});
    if (is_identifier(tokens[at]) && (is_field || (is_small && is_one_of(next, {"=", ";", ",", ":"}))))
      narrow.insert(tokens[at]);
  }
}

// Neither `{0}` nor `[0] * n` is one.
bool spells_out_list(Tokens value) {
  const bool is_bracketed =
      value.size() > 2 && nesting_of(value.front()) > 0 && closing_bracket(value, 0) + 1 == value.size();
  const auto is_variable = [](const std::string& token) { return is_identifier(token) && !is_named_constant(token); };
  return is_bracketed && std::ranges::count(value, ",") > 1 && std::ranges::none_of(value, is_variable);
}

// Not what each pass sets anew, nor the counter of a loop.
Names totals_of(const SourceFlow& source, std::size_t loop) {
  Names totals;
  for (const SourceFlow::Stretch part : source.code_run_by({loop + 1, source[loop].end})) {
    Names anew;
    for (std::size_t statement = part.first; statement < part.end; ++statement) {
      const std::size_t parent = source[statement].parent;
      const bool always_runs =
          parent == SourceStatement::none || source.is_loop(parent) || source.defines_function(parent);
      for (const SourceFlow::Write& write : source.effects_of(statement).writes) {
        if (write.adds && !source.is_loop(statement) && !anew.contains(write.name)) totals.insert(write.name);
        if (!write.adds && (always_runs || source.is_loop(statement)) && !write.in_table) anew.insert(write.name);
      }
    }
  }
  return totals;
}

Names with_followers(const SourceFlow& source, Names following, ScaleNames& names) {
  std::set<std::size_t> loops;
  for (std::size_t known = 0; std::exchange(known, following.size()) != following.size();) {
    following = source.names_that_follow(std::move(following));
    for (std::size_t loop = 0; loop < source.size(); ++loop) {
      if (!source.is_loop(loop) || !has_any_of(source[loop].tokens, following) || !loops.insert(loop).second) continue;
      for (const std::string& total : totals_of(source, loop)) {
        if (!names.reals.contains(total)) following.insert(*names.totals.insert(total).first);
      }
    }
  }
  return following;
}

}  // namespace

bool communicates(const SourceFlow::FunctionCall& call) {
  return (call.is_mpi || call.receiver == "comm") &&
         contains_any_of(call.name, {"send", "recv", "cast", "reduce", "gather", "scatter", "alltoall", "barrier",
                                     "scan", "put", "accumulate", "split", "wait", "fence"});
}

ScaleNames::ScaleNames(const SourceFlow& source) {
  const Names sources = input_sources(source);
  Names changed;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    const Tokens tokens = source[statement].tokens;
    for (const SourceFlow::Write& write : source.effects_of(statement).writes)
      (spells_out_list(write.value) ? lists : changed).insert(write.name);
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) read_call(call, *this);
    for (const SourceFlow::Write& write : source.effects_of(statement).writes)
      read_write(source, statement, write, sources, *this);
    read_queries(tokens, *this);
    if (source.language() == Language::c) read_narrow_names(tokens, narrow);
    for (std::size_t at = 2; at < tokens.size() && source.language() == Language::python; ++at) {
      if (tokens[at - 1] == "for") varying.insert(tokens[at]);
    }
    if (source.begins_with(statement, {"read"})) inputs.insert(tokens.back());
    if (source.defines_function(statement)) continue;
    if (source.language() >= Language::fortran &&
        source.begins_with(statement, {"integer", "real", "double", "logical", "complex", "character", "type",
                                       "dimension", "allocate"}))
      arrays.insert(tokens.begin(), tokens.end());
    if (has_any_of(tokens.first(std::min<std::size_t>(tokens.size(), 2)), {"double", "float", "real"}))
      read_declaration(tokens, reals);
    if (source[statement].end > statement + 1 &&
        source.any_call_in({statement + 1, source.end_of_branches(statement)}, communicates))
      steering.insert(tokens.begin(), tokens.end());
  }
  following_ranks.insert(ranks.begin(), ranks.end());
  following_ranks.insert(sizes.begin(), sizes.end());
  following_ranks = with_followers(source, following_ranks, *this);
  following_input = with_followers(source, inputs, *this);
  counting = varying;
  std::erase_if(counting, [&](const std::string& name) { return ranks.contains(name) || sizes.contains(name); });
  counting = source.names_that_follow(counting);
  varying.insert(following_ranks.begin(), following_ranks.end());
  varying = source.names_that_follow(varying);
  std::erase_if(lists, [&](const std::string& name) { return changed.contains(name); });
  std::erase_if(steering, [&](const std::string& name) { return reals.contains(name); });
}

}  // namespace mpirewind
