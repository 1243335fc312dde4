#include "traces/signature.hpp"

#include <algorithm>
#include <string_view>

namespace mpirewind {
namespace {

enum class Representation : std::uint8_t { untyped, signed_integer, unsigned_integer, real, complex, other };

Representation representation_of(std::string_view element) {
  const auto has = [&](std::string_view word) { return element.find(word) != std::string_view::npos; };
  if (element == "MPI_BYTE") return Representation::untyped;
  if (has("COMPLEX")) return Representation::complex;
  if (has("FLOAT") || has("DOUBLE") || has("REAL")) return Representation::real;
  if (has("UNSIGNED") || has("UINT")) return Representation::unsigned_integer;
  const bool integer = has("INT") || has("LONG") || has("SHORT") || has("CHAR") || has("OFFSET") || has("COUNT");
  return integer ? Representation::signed_integer : Representation::other;
}

TypeFit fit_of(const SignatureRun& sent, const SignatureRun& expected) {
  if (sent.element == expected.element || sent.element == "MPI_PACKED" || expected.element == "MPI_PACKED") {
    return TypeFit::exact;
  }
  const Representation left = representation_of(sent.element);
  const Representation right = representation_of(expected.element);
  if (left == Representation::untyped || right == Representation::untyped) return TypeFit::loose;
  const bool alike = left == right && left != Representation::other && sent.element_size == expected.element_size;
  return alike ? TypeFit::loose : TypeFit::wrong;
}

Bytes period_of(const Datatype& type) {
  Bytes period;
  for (const SignatureRun& run : type.signature) period += run.element_size * run.count;
  return period;
}

class SignatureWalk {
 public:
  explicit SignatureWalk(const Datatype& type) : runs_(type.signature), left_(length()) {}

  const SignatureRun& run() const { return runs_[at_]; }
  Bytes left() const { return left_; }

  void advance(Bytes distance) {
    left_ -= distance;
    if (left_ > Bytes{}) return;
    at_ = (at_ + 1) % runs_.size();
    left_ = length();
  }

 private:
  // A signature of one run is that element for ever.
  Bytes length() const { return runs_.size() == 1 ? Bytes::unlimited() : run().element_size * run().count; }

  const std::vector<SignatureRun>& runs_;
  std::size_t at_ = 0;
  Bytes left_;
};

}  // namespace

SignatureComparison compare_signatures(const Datatype& sent, const Datatype& expected, Bytes length) {
  SignatureComparison worst;
  if (period_of(sent) == Bytes{} || period_of(expected) == Bytes{}) return worst;
  // Two periodic sequences that agree for the sum of their periods agree for ever (Fine and Wilf).
  length = std::min(length, period_of(sent) + period_of(expected));
  SignatureWalk left(sent);
  SignatureWalk right(expected);
  for (Bytes offset; offset < length && worst.fit != TypeFit::wrong;) {
    const Bytes stretch = std::min({left.left(), right.left(), length - offset});
    const TypeFit fit = stretch == Bytes{} ? TypeFit::exact : fit_of(left.run(), right.run());
    if (fit > worst.fit) worst = {fit, left.run().element, right.run().element, offset};
    left.advance(stretch);
    right.advance(stretch);
    offset += stretch;
  }
  return worst;
}

}  // namespace mpirewind
