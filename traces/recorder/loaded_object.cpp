#include "traces/recorder/loaded_object.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace mpirewind::recorder {

LoadedObject::LoadedObject(const dl_phdr_info& info) : info_(info) {
  const auto dynamic = std::ranges::find(segments(), ElfW(Word){PT_DYNAMIC}, &Segment::p_type);
  if (dynamic == segments().end()) return;
  std::array<Address, DT_NUM> values{};
  Address gnu_hash = 0;
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(info.dlpi_addr + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
    if (entry->d_tag == DT_GNU_HASH) gnu_hash = entry->d_un.d_ptr;
  }
  // The loader adds the bias to these entries only where it can write them.
  const auto placed = [&](Address value) {
    return value != 0 && value < info.dlpi_addr ? value + info.dlpi_addr : value;
  };
  symbols_ = reinterpret_cast<Symbol*>(placed(values[DT_SYMTAB]));
  names_ = reinterpret_cast<const char*>(placed(values[DT_STRTAB]));
  gnu_hash_ = reinterpret_cast<const std::uint32_t*>(placed(gnu_hash));
  if (gnu_hash == 0 && values[DT_HASH] != 0) symbol_count_ = reinterpret_cast<Elf_Symndx*>(placed(values[DT_HASH]))[1];
  const auto table = [&](int start, int size) {
    return std::span(reinterpret_cast<const Relocation*>(placed(values[start])), values[size] / sizeof(Relocation));
  };
  relocations_[0] = table(DT_RELA, DT_RELASZ);
  if (values[DT_PLTREL] == DT_RELA) relocations_[1] = table(DT_JMPREL, DT_PLTRELSZ);
}

bool LoadedObject::defines(std::uint32_t symbol, const HashedName& name) const {
  return symbols_[symbol].st_shndx != SHN_UNDEF && std::strcmp(names_ + symbols_[symbol].st_name, name.text) == 0;
}

// The table holds four sizes, a Bloom filter, the first symbol of each bucket, and each symbol's hash, whose lowest bit
// marks the last of a bucket.
LoadedObject::Symbol* LoadedObject::definition_of(const HashedName& name) const {
  for (std::uint32_t symbol = 1; symbol < symbol_count_; ++symbol) {
    if (defines(symbol, name)) return &symbols_[symbol];
  }
  if (gnu_hash_ == nullptr || gnu_hash_[0] == 0) return nullptr;
  const std::uint32_t bucket_count = gnu_hash_[0];
  const std::uint32_t first_hashed = gnu_hash_[1];
  const std::span filter(reinterpret_cast<const Address*>(gnu_hash_ + 4), gnu_hash_[2]);
  constexpr std::uint32_t word_bits = 8 * sizeof(Address);
  if ((filter[name.hash / word_bits & (filter.size() - 1)] >> name.hash % word_bits & 1U) == 0) return nullptr;
  const auto* buckets = reinterpret_cast<const std::uint32_t*>(filter.data() + filter.size());
  for (std::uint32_t symbol = buckets[name.hash % bucket_count]; symbol != 0; ++symbol) {
    const std::uint32_t hash = buckets[bucket_count + symbol - first_hashed];
    if ((hash | 1U) == (name.hash | 1U) && defines(symbol, name)) return &symbols_[symbol];
    if ((hash & 1U) != 0) break;
  }
  return nullptr;
}

const LoadedObject::Segment* LoadedObject::segment_at(Address address) const {
  for (const Segment& segment : segments()) {
    if (segment.p_type == PT_LOAD && address - info_.dlpi_addr - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

bool LoadedObject::is_word_of_data(Address address) const {
  const Segment* segment = segment_at(address);
  return address % alignof(Address) == 0 && segment != nullptr && (segment->p_flags & PF_W) != 0;
}

bool LoadedObject::set_writable(bool writable) const {
  const Address page_mask = ~(getauxval(AT_PAGESZ) - 1);
  const Segment* const of_symbols = segment_at(reinterpret_cast<Address>(symbols_));
  return std::ranges::all_of(segments(), [&](const Segment& segment) {
    const bool sealed_after_relocation = segment.p_type == PT_GNU_RELRO;
    if (!sealed_after_relocation && (&segment != of_symbols || (segment.p_flags & PF_W) != 0)) return true;
    const Address start = info_.dlpi_addr + segment.p_vaddr;
    // As the loader does, which leaves the last page alone if other data share it.
    const Address end = (start + segment.p_memsz) & (sealed_after_relocation ? page_mask : ~Address{0});
    const int protection = PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0) | (writable ? PROT_WRITE : 0);
    return mprotect(reinterpret_cast<void*>(start & page_mask), end - (start & page_mask), protection) == 0;
  });
}

std::uint64_t objects_ever_loaded() {
  std::uint64_t count = 0;
  const auto read_count = [](dl_phdr_info* info, std::size_t, void* result) {
    *static_cast<std::uint64_t*>(result) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_count, &count);
  return count;
}

}  // namespace mpirewind::recorder
