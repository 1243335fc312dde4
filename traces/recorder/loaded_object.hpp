// The executable or a shared library, as the dynamic loader has laid it out. Nothing here allocates or enters the
// loader, so it can be used before any constructor has run.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace mpirewind::recorder {

// A symbol's name, with the hash by which the loader's tables know it.
struct HashedName {
  const char* text;
  std::uint32_t hash = 5381;

  constexpr HashedName(const char* name) : text(name) {
    for (const char letter : std::string_view(name)) hash = hash * 33 + static_cast<unsigned char>(letter);
  }
};

class LoadedObject {
 public:
  using Address = ElfW(Addr);
  using Symbol = ElfW(Sym);
  using Relocation = ElfW(Rela);

  explicit LoadedObject(const dl_phdr_info& info);

  bool is_executable() const { return info_.dlpi_name[0] == '\0'; }
  const char* path() const { return info_.dlpi_name; }

  // Null unless it exports a definition of this name.
  Symbol* definition_of(const HashedName& name) const;
  Address address_of(const Symbol& symbol) const { return info_.dlpi_addr + symbol.st_value; }
  // Makes all later look-ups of the symbol give this address. See set_writable().
  void move(Symbol& symbol, Address address) const { symbol.st_value = address - info_.dlpi_addr; }

  // Shows `visit` each word of its data that the loader fills from a symbol, and that symbol's name.
  void for_each_reference(const auto& visit) const {
    for (const std::span<const Relocation> table : relocations_) {
      for (const Relocation& relocation : table) {
        const Address place = info_.dlpi_addr + relocation.r_offset;
        if (const auto symbol = ELF64_R_SYM(relocation.r_info); symbol != 0 && is_word_of_data(place))
          visit(*reinterpret_cast<Address*>(place), names_ + symbols_[symbol].st_name);
      }
    }
  }

  // Lifts or restores the protection of its symbols and references. False if the system forbids it.
  bool set_writable(bool writable) const;

 private:
  using Segment = ElfW(Phdr);

  std::span<const Segment> segments() const { return {info_.dlpi_phdr, info_.dlpi_phnum}; }
  const Segment* segment_at(Address address) const;
  bool is_word_of_data(Address address) const;
  bool defines(std::uint32_t symbol, const HashedName& name) const;

  const dl_phdr_info& info_;
  Symbol* symbols_ = nullptr;
  const char* names_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  std::uint32_t symbol_count_ = 0;  // known only from the older kind of hash table
  std::array<std::span<const Relocation>, 2> relocations_;
};

// In the order of loading, until `visit` returns true.
template <typename Visit>
void for_each_loaded_object(Visit visit) {
  const auto show = [](dl_phdr_info* info, std::size_t, void* visitor) {
    return (*static_cast<Visit*>(visitor))(LoadedObject(*info)) ? 1 : 0;
  };
  dl_iterate_phdr(show, &visit);
}

// How many have been loaded so far, including those that are gone again.
std::uint64_t objects_ever_loaded();

}  // namespace mpirewind::recorder
