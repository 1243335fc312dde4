#include "traces/log/source_peers.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

using PeerOrigin = std::optional<LineFact::Kind>;
constexpr PeerOrigin by_status = LineFact::Kind::reply;
constexpr PeerOrigin by_counter = LineFact::Kind::counted_peer;

PeerOrigin only_peer_in(const std::string& text, Language language) {
  const std::vector<LineFact> peers = peers_in_source({text, language});
  return peers.size() == 1 ? PeerOrigin(peers.front().kind) : std::nullopt;
}

PeerOrigin origin_of_reply(const std::string& before, const std::string& peer) {
  return only_peer_in("void serve() {\nfor (int i = 1; i < n; i++) {\nMPI_Recv(&x, 1, t, MPI_ANY_SOURCE, 0, w, &s);\n" +
                          before + "\nMPI_Send(&tasks[i], 1, t,\n" + peer + ", i, w);\nnext++;\n}}",
                      Language::c);
}

TEST(PeersInSource, FollowAStatus) {
  EXPECT_EQ(origin_of_reply("", "s.MPI_SOURCE"), by_status);
  EXPECT_EQ(origin_of_reply("int from = all[i].MPI_SOURCE; int to = from;", "to"), by_status);
  EXPECT_EQ(origin_of_reply("asked[i] = s.MPI_SOURCE;", "asked[i]"), by_status);
  EXPECT_EQ(only_peer_in("for i in range(n):\n  w.send(i, dest=status.Get_source())", Language::python), by_status);
  EXPECT_EQ(
      only_peer_in("do i = 1, n\n  CALL MPI_SEND(i, 1, t, &\n    s(MPI_SOURCE), 0, w, e)\nend do", Language::fortran),
      by_status);
}

TEST(PeersInSource, FollowACounter) {
  EXPECT_EQ(origin_of_reply("results[s.MPI_SOURCE] = x;", "i"), by_counter);
  EXPECT_EQ(origin_of_reply("int to = 1 + next % (n - 1);", "to"), by_counter);
  EXPECT_EQ(only_peer_in("for i in range(1, n):\n  w.send(0, i)", Language::python), by_counter);
  EXPECT_EQ(only_peer_in("do i = 1, n\n  call mpi_send(x, 1, t, i, 0, w, e)\nend do", Language::fortran), by_counter);
}

TEST(PeersInSource, AreOtherwiseUnknown) {
  EXPECT_EQ(origin_of_reply("", "x"), std::nullopt);
  EXPECT_EQ(origin_of_reply("", "worker(i)"), std::nullopt);
  EXPECT_EQ(origin_of_reply("", "eager ? i : s.MPI_SOURCE"), std::nullopt);
  EXPECT_EQ(origin_of_reply("if (i == x)", "i"), std::nullopt);
}

}  // namespace
}  // namespace mpirewind
