// The options of one command, as data. The parser, the help, the man page and the bash completion all read this one
// description, and a command's file need not include the parser's heavy header.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// Each reads one word of the command line, or throws InputError with the cause. The parser adds the option's name.
void read_word(const std::string& word, std::string& value);
void read_word(const std::string& word, std::filesystem::path& value);
void read_word(const std::string& word, std::uint32_t& value);
void read_word(const std::string& word, std::uint64_t& value);
void read_word(const std::string& word, double& value);    // finite and above zero
void read_word(const std::string& word, Duration& value);  // above zero; in seconds unless it has a unit

template <typename Value>
void read_word(const std::string& word, std::optional<Value>& value) {
  read_word(word, value.emplace());
}

template <typename Value>
void read_word(const std::string& word, std::vector<Value>& values) {
  read_word(word, values.emplace_back());
}

struct Parameter {
  std::string names;  // such as "-o,--output"; a name without a dash, such as "TRACE", is a positional argument
  std::string value;  // how the help calls the value, such as "FILE"; empty for a flag or a positional argument
  std::string help;   // without a full stop
  std::function<void(const std::string&)> read;
  std::string heading;
  bool required = false;
  bool repeatable = false;
  std::vector<std::string> suggestions;  // for the shell to complete

  bool positional() const { return !names.starts_with('-'); }
  bool flag() const { return !positional() && value.empty(); }
};

// What may follow "--".
struct LauncherParameter {
  std::vector<std::string>* words = nullptr;  // null if the command starts no program
  bool required = false;
};

class Options {
 public:
  using Reader = std::function<void(const std::string&)>;

  // The options that follow stand under this heading in the help.
  void heading(std::string title) { heading_ = std::move(title); }

  // An option whose value `read` checks and stores.
  Parameter& custom(std::string names, std::string value, std::string help, Reader read);

  // An option with a value. With a vector as its target it may be repeated.
  template <typename Value>
  Parameter& option(const std::string& names, const std::string& value, const std::string& help, Value& target) {
    Parameter& added = custom(names, value, help, [&target](const std::string& word) { read_word(word, target); });
    added.repeatable = is_list<Value>;
    return added;
  }

  // A positional argument, which is required unless its target is a std::optional.
  template <typename Value>
  Parameter& argument(const std::string& name, const std::string& help, Value& target) {
    Parameter& added = option(name, "", help, target);
    added.required = !is_optional<Value>;
    return added;
  }

  Parameter& flag(std::string names, std::string help, bool& target);

  // Everything after "--", word for word.
  void launcher(std::vector<std::string>& words) { launcher_ = {&words, true}; }
  void optional_launcher(std::vector<std::string>& words) { launcher_ = {&words, false}; }

  const std::deque<Parameter>& parameters() const { return parameters_; }
  const LauncherParameter& launcher() const { return launcher_; }

 private:
  template <typename Value>
  static constexpr bool is_list =
      std::is_same_v<Value, std::vector<std::string>> || std::is_same_v<Value, std::vector<std::filesystem::path>>;
  template <typename Value>
  static constexpr bool is_optional = requires(Value value) {
    value.has_value();
  };

  std::deque<Parameter> parameters_;
  LauncherParameter launcher_;
  std::string heading_ = "Options";
};

}  // namespace mpirewind
