// For upstream's generated `cuda` and `hip` code.
#ifndef LOP2_OP_CUDA_RT_SUPPORT_H
#define LOP2_OP_CUDA_RT_SUPPORT_H

#include "op_gpu_shims.h"
#include "op_lib_c.h"
#include "op_profile.h"
#include "op_rt_support.h"

#define OP_WARPSIZE 32

#define cutilSafeCall(call) __cudaSafeCall(call, __FILE__, __LINE__)

// Stops all ranks if a kernel has failed to start or to finish.
#define cutilCheckMsg(message) (cutilSafeCall(gpuGetLastError()), cutilSafeCall(gpuDeviceSynchronize()))

#endif
