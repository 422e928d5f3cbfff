// Saves the mesh of ring.h as other tools would, and with mistakes, using HDF5 alone.
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include <hdf5.h>

#include "ring.h"

struct Dataset {
  std::vector<hsize_t> shape;
  hid_t type;
  std::vector<double> values; // none: leave it unwritten
  bool compressed = false;
  const char *raw_file = nullptr;    // an external dataset's
  const char *source_file = nullptr; // a virtual dataset's, which has one of the same name
};
using Mesh = std::map<std::string, Dataset>;

static void add(hid_t file, const std::string &name, const Dataset &dataset) {
  const int axes = int(dataset.shape.size());
  const hid_t space = H5Screate_simple(axes, dataset.shape.data(), NULL), storage = H5Pcreate(H5P_DATASET_CREATE);
  if (dataset.compressed) {
    std::vector<hsize_t> chunk(axes, 1);
    chunk[0] = std::min<hsize_t>(7, dataset.shape[0]);
    H5Pset_chunk(storage, axes, chunk.data());
    H5Pset_shuffle(storage);
    H5Pset_deflate(storage, 6);
    H5Pset_fletcher32(storage);
  }
  if (dataset.raw_file)
    H5Pset_external(storage, dataset.raw_file, 0, H5F_UNLIMITED);
  if (dataset.source_file)
    H5Pset_virtual(storage, space, dataset.source_file, name.c_str(), space);
  const hid_t id = H5Dcreate2(file, name.c_str(), dataset.type, space, H5P_DEFAULT, storage, H5P_DEFAULT);
  CHECK(id >= 0);
  if (!dataset.values.empty())
    CHECK(H5Dwrite(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, dataset.values.data()) >= 0);
  H5Dclose(id);
}

// A variable-length UTF-8 string, as h5py stores one.
static void label(hid_t file, const char *name, const char *text) {
  const hid_t string = H5Tcopy(H5T_C_S1), scalar = H5Screate(H5S_SCALAR);
  H5Tset_size(string, H5T_VARIABLE);
  H5Tset_cset(string, H5T_CSET_UTF8);
  const hid_t id = H5Acreate_by_name(file, name, "type", string, scalar, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  CHECK(H5Awrite(id, string, &text) >= 0);
  H5Aclose(id);
}

static void save(const std::string &name, const std::function<void(Mesh &)> &change) {
  Mesh mesh = {
      {"nodes", {{1}, H5T_NATIVE_INT, {ring::nodes}}},
      {"edges", {{1}, H5T_NATIVE_INT, {ring::edges}}},
      {"edge_nodes", {{ring::edges, 2}, H5T_NATIVE_INT, ring::table<double>(0, ring::edges, 2, ring::edge_node)}},
      {"x", {{ring::nodes, 2}, H5T_NATIVE_DOUBLE, ring::table<double>(0, ring::nodes, 2, ring::x)}},
      {"tag", {{ring::edges, 1}, H5T_NATIVE_INT, ring::table<double>(0, ring::edges, 1, ring::tag)}},
      {"qinf", {{4}, H5T_NATIVE_DOUBLE, ring::table<double>(0, 1, 4, ring::qinf)}},
  };
  change(mesh);
  const hid_t file = H5Fcreate((name + ".h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  for (const auto &[dataset_name, dataset] : mesh)
    add(file, dataset_name, dataset);
  if (name == "h5py")
    label(file, "qinf", "double");
  CHECK(H5Fclose(file) >= 0);
}

static void retype(Mesh &mesh, hid_t integers, hid_t reals) {
  for (auto &[name, dataset] : mesh)
    dataset.type = name == "x" || name == "qinf" ? reals : integers;
}

int main() {
  save("bare", [](Mesh &) {});
  save("h5py", [](Mesh &mesh) {
    retype(mesh, H5T_STD_I64LE, H5T_IEEE_F64LE);
    mesh["nodes"].shape = mesh["edges"].shape = {};
    mesh["tag"].shape = {ring::edges};
  });
  save("matlab", [](Mesh &mesh) {
    retype(mesh, H5T_NATIVE_DOUBLE, H5T_NATIVE_DOUBLE);
    mesh["nodes"].shape = {1, 1};
    mesh["qinf"].shape = {1, 4};
  });
  save("big-endian", [](Mesh &mesh) { retype(mesh, H5T_STD_I32BE, H5T_IEEE_F64BE); });
  save("narrow", [](Mesh &mesh) { retype(mesh, H5T_STD_U8LE, H5T_IEEE_F32BE); });
  save("wide", [](Mesh &mesh) { retype(mesh, H5T_STD_U64BE, H5T_NATIVE_LDOUBLE); });
  save("compressed", [](Mesh &mesh) {
    for (auto &[name, dataset] : mesh)
      dataset.compressed = true;
  });

  save("no-set", [](Mesh &mesh) { mesh.erase("edges"); });
  save("no-constant", [](Mesh &mesh) { mesh.erase("qinf"); });
  save("unwritten-constant", [](Mesh &mesh) { mesh["qinf"].values = {}; });
  save("unwritten-set", [](Mesh &mesh) { mesh["edges"].values = {}; });
  save("unwritten-map", [](Mesh &mesh) { mesh["edge_nodes"].values = {}; });
  save("negative-set", [](Mesh &mesh) { mesh["edges"].values = {-4}; });
  save("vast-set", [](Mesh &mesh) { mesh["edges"] = {{1}, H5T_STD_I64LE, {1e12}}; });
  save("few-rows", [](Mesh &mesh) { mesh["x"].shape = {ring::nodes - 1, 2}; });
  save("flat-map", [](Mesh &mesh) { mesh["edge_nodes"].shape = {2 * ring::edges}; });
  save("short-constant", [](Mesh &mesh) { mesh["qinf"].shape = {3}; });
  save("stray-entry", [](Mesh &mesh) { mesh["edge_nodes"].values.back() = 9001; });
  save("wide-entry", [](Mesh &mesh) {
    mesh["edge_nodes"].type = H5T_STD_I64LE;
    mesh["edge_nodes"].values.back() = 4294967297.0;
  });
  save("fraction", [](Mesh &mesh) {
    mesh["tag"].type = H5T_NATIVE_FLOAT;
    mesh["tag"].values.back() = 2.5;
  });
  save("text", [](Mesh &mesh) { mesh["x"] = {{ring::nodes, 2}, H5T_C_S1, {}}; });
  save("hollow", [](Mesh &mesh) { mesh["x"] = {{2000000000, 2}, H5T_NATIVE_DOUBLE, {}, true}; });
  const std::string raw = std::filesystem::absolute("x.raw");
  save("external", [&](Mesh &mesh) { mesh["x"].raw_file = raw.c_str(); });
  save("virtual", [](Mesh &mesh) { mesh["x"] = {{ring::nodes, 2}, H5T_NATIVE_DOUBLE, {}, false, nullptr, "bare.h5"}; });
  save("hollow-external", [&](Mesh &mesh) { mesh["x"] = {{2000000000, 2}, H5T_NATIVE_DOUBLE, {}, false, raw.c_str()}; });
  save("hollow-virtual",
       [](Mesh &mesh) { mesh["x"] = {{2000000000, 2}, H5T_NATIVE_DOUBLE, {}, false, nullptr, "bare.h5"}; });
}
