// Numbers as people write and read them. Every parser takes blanks around the text and before the unit, any letter
// case in sizes and durations, and digits grouped in threes by commas or anyhow by underscores. It gives nothing for
// text that is malformed, negative or too large, and the caller names the place.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "traces/units.hpp"

namespace mpirewind {

// "-5", "+5", "1,000", "0x1f", "1e6".
std::optional<std::int64_t> parse_integer(std::string_view text);

// "0.5", "1e-3", "1,000.5". May be negative, and is always finite.
std::optional<double> parse_number(std::string_view text);

// "4096", "4,041 B", "4 kB" (1000), "4KiB" (1024), "1.5MB", "unlimited". A bare "4k" is 4096, as in MPI's settings.
std::optional<Bytes> parse_bytes(std::string_view text);

// "2s", "1.5 ms", "20us", "3 min", "1h". A bare number is in seconds.
std::optional<Duration> parse_duration(std::string_view text);

// In bytes a second: "12.5GB/s", "10GBps", "100 Gbit/s", "100Gbps". Here a lone small b is a bit.
std::optional<double> parse_rate(std::string_view text);

std::string format_count(std::uint64_t count);  // "65,481"
// "1 rank", "4,096 ranks". Pass the plural where adding an s does not give it.
std::string format_count(std::uint64_t count, std::string_view singular, std::string_view plural = {});
std::string format_bytes(Bytes size);                  // "4,041 B", never rounded
std::string format_bytes_rounded(Bytes size);          // "1.5 MiB"
std::string format_duration(Duration duration);        // "2.13 us", rounded to three digits
std::string format_duration_exact(Duration duration);  // "2134ns", "2s"; parse_duration() reads it back
std::string format_rate(double bytes_per_second);      // "12.5 GB/s"

}  // namespace mpirewind
