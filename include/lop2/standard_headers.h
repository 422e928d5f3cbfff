// Upstream's op_profile.h brings in much of the C++ library, and programs that include it have come to rely on that.
#ifndef LOP2_STANDARD_HEADERS_H
#define LOP2_STANDARD_HEADERS_H

#ifdef __cplusplus
extern "C++" {
#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iomanip>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>
#if __cplusplus >= 201703L
#include <optional>
#include <string_view>
#endif
}
#endif

#endif
