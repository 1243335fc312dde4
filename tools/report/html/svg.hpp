// A picture for the HTML report. Its looks come from the classes in style.hpp, and all its text is escaped here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpirewind {

struct Point {
  double x = 0;
  double y = 0;
};

class Svg {
 public:
  // `tip` is shown on hovering.
  void box(Point corner, Point size, std::string_view classes, std::string_view tip = {});
  void dot(Point centre, std::string_view classes, std::string_view tip);
  void line(Point from, Point to, std::string_view classes);
  // A curve that is pulled towards `bend`, with a head at `to`.
  void arrow(Point from, Point bend, Point to, std::string_view classes);
  void arrow(Point from, Point to, std::string_view classes);
  // Straight from each point to the next.
  void route(const std::vector<Point>& points, std::string_view classes);
  // Cut to `letters_max`.
  void text(Point at, std::string_view words, std::string_view classes, std::size_t letters_max = 200);

  // The picture is as high as what was drawn. `title` is what a screen reader says.
  std::string finish(double width, std::string_view title) const;

 private:
  void reach(double top, double bottom);

  std::string body_;
  double top_ = 0;
  double bottom_ = 0;
};

}  // namespace mpirewind
