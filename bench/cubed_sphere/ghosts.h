// Fills the tiles' ghosts with MPI. Those inside a panel are copies. For those past its edge, the donors are
// copied to a spare patch, and interpolated from there. Each neighbouring rank gets one message.
#pragma once

#include <cstring>
#include <map>

#include <mpi.h>

#include "../../c-apps/cubed_sphere/interpolation.h"
#include "tiles.h"

class Ghosts {
public:
  std::vector<Tile> tiles; // this rank's
  std::size_t values = 0;  // in an array of states

  // Each rank works out all tiles' needs in one order, so both ends of a message agree without a word.
  explicit Ghosts(int n) : n_(n) {
    int ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    all_ = make_tiles(n, ranks);
    for (Tile &tile : all_) {
      if (tile.rank == rank_) {
        tile.stored = allot(tile.stored.box);
        tiles.push_back(tile);
      }
    }
    for (const Tile &tile : all_) {
      const auto [panel, j0, j1, i0, i1] = tile.box;
      plan_side(tile, {panel, j0 - REACH, j0, i0, i1});
      plan_side(tile, {panel, j1, j1 + REACH, i0, i1});
      plan_side(tile, {panel, j0, j1, i0 - REACH, i0});
      plan_side(tile, {panel, j0, j1, i1, i1 + REACH});
    }
  }

  void fill(double *q) {
    requests_.clear();
    for (auto &[rank, message] : incoming_) {
      MPI_Irecv(message.buffer.data(), int(message.buffer.size()), MPI_DOUBLE, rank, 0, MPI_COMM_WORLD,
                &requests_.emplace_back());
    }
    for (auto &[rank, message] : outgoing_) {
      for (const Copy &copy : message.copies)
        copy.make(q, message.buffer.data());
      MPI_Isend(message.buffer.data(), int(message.buffer.size()), MPI_DOUBLE, rank, 0, MPI_COMM_WORLD,
                &requests_.emplace_back());
    }
    for (const Copy &copy : local_)
      copy.make(q, q);
    MPI_Waitall(int(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    for (const auto &[rank, message] : incoming_) {
      for (const Copy &copy : message.copies)
        copy.make(message.buffer.data(), q);
    }
    interpolate(q);
  }

private:
  struct Copy {
    Box box;
    Patch from, to;

    void make(const double *source, double *target) const {
      for (int j = box.j0; j < box.j1; j++)
        std::memcpy(target + to.at(j, box.i0), source + from.at(j, box.i0), box.width() * STATE * sizeof(double));
    }
  };

  struct Message {
    std::vector<Copy> copies;
    std::vector<double> buffer;

    Patch append(const Box &box) {
      const Patch patch{box, buffer.size()};
      buffer.resize(buffer.size() + box.cells() * STATE);
      return patch;
    }
  };

  // A ghost's donors are evenly spaced in the array.
  struct Interpolation {
    std::size_t ghost, first, gap;
    std::array<double, 6> weights;
  };

  Patch allot(const Box &box) {
    const Patch patch{box, values};
    values += std::size_t(box.cells()) * STATE;
    return patch;
  }

  // A tile near an edge has ghosts on both sides of it.
  void plan_side(const Tile &tile, const Box &side) {
    plan_copies(tile.rank, side, tile.stored);
    const int panel = side.panel;
    const int end = n_ + REACH;
    for (const Box &past_edge : {Box{panel, -REACH, 0, 0, n_}, Box{panel, n_, end, 0, n_}, Box{panel, 0, n_, -REACH, 0},
                                 Box{panel, 0, n_, n_, end}}) {
      if (const Box ghosts = side.within(past_edge); ghosts.cells() > 0)
        plan_interpolation(tile, ghosts);
    }
  }

  void plan_copies(int receiver, const Box &wanted, const Patch &target) {
    for (const Tile &owner : all_) {
      const Box box = wanted.within(owner.box);
      if (box.cells() == 0)
        continue;
      if (owner.rank == rank_ && receiver == rank_)
        local_.push_back({box, owner.stored, target});
      else if (owner.rank == rank_)
        outgoing_[receiver].copies.push_back({box, owner.stored, outgoing_[receiver].append(box)});
      else if (receiver == rank_)
        incoming_[owner.rank].copies.push_back({box, incoming_[owner.rank].append(box), target});
    }
  }

  // Donors move steadily with their ghosts, so those of the four corner ghosts span them all.
  Box box_of_donors(const Box &ghosts) const {
    Box box{0, n_, 0, n_, 0};
    for (const int j : {ghosts.j0, ghosts.j1 - 1}) {
      for (const int i : {ghosts.i0, ghosts.i1 - 1}) {
        for (const Donor &donor : donors(n_, ghosts.panel, j, i)) {
          box = {donor.panel, std::min(box.j0, donor.j), std::max(box.j1, donor.j + 1), std::min(box.i0, donor.i),
                 std::max(box.i1, donor.i + 1)};
        }
      }
    }
    return box;
  }

  void plan_interpolation(const Tile &tile, const Box &ghosts) {
    const Box wanted = box_of_donors(ghosts);
    if (tile.rank != rank_)
      return plan_copies(tile.rank, wanted, {});
    const Patch source = gathered(wanted);
    for (int j = ghosts.j0; j < ghosts.j1; j++) {
      for (int i = ghosts.i0; i < ghosts.i1; i++) {
        const auto found = donors(n_, ghosts.panel, j, i);
        const std::size_t first = source.at(found[0].j, found[0].i), second = source.at(found[1].j, found[1].i);
        Interpolation row{tile.stored.at(j, i), first, second - first, {}};
        for (std::size_t k = 0; k < found.size(); k++)
          row.weights[k] = found[k].weight;
        rows_.push_back(row);
      }
    }
  }

  // Donors that lie in one of this rank's tiles are read where they are.
  Patch gathered(const Box &wanted) {
    for (const Tile &tile : tiles) {
      if (wanted.within(tile.box).cells() == wanted.cells())
        return tile.stored;
    }
    const Patch spare = allot(wanted);
    plan_copies(rank_, wanted, spare);
    return spare;
  }

  void interpolate(double *q) const {
    for (const Interpolation &row : rows_) {
      double sum[STATE] = {};
      for (std::size_t k = 0; k < row.weights.size(); k++) {
        for (int c = 0; c < STATE; c++)
          sum[c] += row.weights[k] * q[row.first + k * row.gap + c];
      }
      std::copy_n(sum, STATE, q + row.ghost);
    }
  }

  int n_, rank_;
  std::vector<Tile> all_;
  std::vector<Copy> local_;
  std::map<int, Message> incoming_, outgoing_;
  std::vector<Interpolation> rows_;
  std::vector<MPI_Request> requests_;
};
