// The words after an action's name, read as numbers, ranks and amounts of data. Errors name the cause and no place.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "traces/formats/simgrid/vocabulary.hpp"
#include "traces/predefined.hpp"
#include "traces/trace.hpp"

namespace mpirewind::simgrid_format {

// Turns SimGrid's counts and type ids into a trace's.
class Amounts {
 public:
  explicit Amounts(Trace& trace);

  // An element of a derived type counts as one byte, since the format does not give its size.
  Side of(std::int64_t count, std::int64_t type);
  Side of(List counts, std::int64_t type);
  Side any_size() const { return {.count = unknown_room, .type = untyped_}; }

  bool met_derived_type() const { return met_derived_type_; }

 private:
  struct Element {
    TypeId type = TypeId::none;
    std::int64_t multiple = 1;
  };

  Element element(std::int64_t type);

  Trace* trace_;
  TypeId untyped_;
  std::map<std::int64_t, Element> elements_;
  bool met_derived_type_ = false;
};

class Arguments {
 public:
  Arguments(const Verb& verb, std::span<const std::string_view> words, std::int64_t default_type)
      : verb_(&verb), words_(words), default_type_(default_type) {}

  const Verb& verb() const { return *verb_; }
  std::size_t size() const { return words_.size(); }
  std::string_view operator[](std::size_t at) const { return words_[at]; }
  void expect(std::size_t least, std::size_t most, std::string_view form) const;

  std::int64_t integer(std::size_t at) const;
  std::int64_t count(std::size_t at) const;
  List counts(std::size_t first, std::size_t length) const;
  Duration seconds(std::size_t at) const;
  Duration flops(std::size_t at) const;
  // A rank, `any` or `null`. `undefined` stands for the number that may mean either.
  Rank peer(std::size_t at, Rank undefined) const;
  Tag tag(std::size_t at) const;
  // These two may be left off the end.
  Rank root(std::size_t at) const { return at < size() ? peer(at, Rank::null) : Rank{0}; }
  std::int64_t type(std::size_t at) const { return at < size() ? integer(at) : default_type_; }

 private:
  Duration time(std::size_t at, double nanoseconds_each) const;

  const Verb* verb_;
  std::span<const std::string_view> words_;
  std::int64_t default_type_;
};

}  // namespace mpirewind::simgrid_format
