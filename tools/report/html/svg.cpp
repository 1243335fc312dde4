#include "tools/report/html/svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tools/report/markup.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr double arrow_head_length = 10;
constexpr double arrow_head_half_width = 4.5;
constexpr double text_height = 12;
constexpr double picture_margin = 6;

std::string svg_tip(std::string_view tip) { return tip.empty() ? "" : "<title>" + escape_markup(tip) + "</title>"; }

std::string cut_to_letters(std::string_view words, std::size_t letters_max) {
  std::string text = printable(words);
  std::size_t letters = 0;
  std::size_t cut = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool starts_letter = (static_cast<unsigned char>(text[at]) & 0xc0U) != 0x80U;
    if (starts_letter && ++letters == letters_max) cut = at;
  }
  return letters > letters_max ? text.substr(0, cut) + "…" : text;
}

}  // namespace

void Svg::box(Point corner, Point size, std::string_view classes, std::string_view tip) {
  reach(corner.y, corner.y + size.y);
  body_ += fmt::format(R"(<rect class="{}" x="{:.0f}" y="{:.0f}" width="{:.0f}" height="{:.0f}" rx="6">{}</rect>)",
                       classes, corner.x, corner.y, size.x, size.y, svg_tip(tip));
}

void Svg::dot(Point centre, std::string_view classes, std::string_view tip) {
  body_ += fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="4">{}</circle>)", classes, centre.x, centre.y,
                       svg_tip(tip));
}

void Svg::line(Point from, Point to, std::string_view classes) {
  body_ += fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", classes, from.x, from.y, to.x, to.y);
}

void Svg::arrow(Point from, Point bend, Point to, std::string_view classes) {
  const double summit = (from.y + 2 * bend.y + to.y) / 4;
  reach(summit, summit);
  const double angle = std::atan2(to.y - bend.y, to.x - bend.x);
  const Point neck{to.x - arrow_head_length * std::cos(angle), to.y - arrow_head_length * std::sin(angle)};
  const Point wing{arrow_head_half_width * std::sin(angle), -arrow_head_half_width * std::cos(angle)};
  body_ += fmt::format(R"(<g class="arrow {}"><path d="M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.1f} {:.1f}"/>)", classes, from.x,
                       from.y, bend.x, bend.y, neck.x, neck.y);
  body_ += fmt::format(R"(<polygon points="{:.1f},{:.1f} {:.1f},{:.1f} {:.1f},{:.1f}"/></g>)", to.x, to.y,
                       neck.x + wing.x, neck.y + wing.y, neck.x - wing.x, neck.y - wing.y);
}

void Svg::arrow(Point from, Point to, std::string_view classes) {
  arrow(from, {(from.x + to.x) / 2, (from.y + to.y) / 2}, to, classes);
}

void Svg::route(const std::vector<Point>& points, std::string_view classes) {
  body_ += fmt::format(R"(<g class="arrow {}">)", classes);
  for (std::size_t leg = 0; leg + 2 < points.size(); ++leg) line(points[leg], points[leg + 1], "leg");
  body_ += "</g>";
  arrow(points[points.size() - 2], points.back(), classes);
}

void Svg::text(Point at, std::string_view words, std::string_view classes, std::size_t letters_max) {
  if (words.empty()) return;
  reach(at.y - text_height, at.y);
  body_ += fmt::format(R"(<text class="{}" x="{:.0f}" y="{:.0f}">{}</text>)", classes, at.x, at.y,
                       escape_markup(cut_to_letters(words, letters_max)));
}

void Svg::reach(double top, double bottom) {
  top_ = std::min(top_, top - picture_margin);
  bottom_ = std::max(bottom_, bottom + picture_margin);
}

std::string Svg::finish(double width, std::string_view title) const {
  return fmt::format(
      R"(<svg role="img" aria-label="{0}" width="{1:.0f}" viewBox="0 {2:.0f} {1:.0f} {3:.0f}">{4}</svg>)",
      escape_markup(title), width, top_, bottom_ - top_, body_);
}

}  // namespace mpirewind
