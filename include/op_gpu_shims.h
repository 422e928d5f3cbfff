// One set of names for CUDA and HIP. These calls are the program's: the library links neither runtime.
#ifndef LOP2_OP_GPU_SHIMS_H
#define LOP2_OP_GPU_SHIMS_H

#include "lop2/device_abi.h"

#if defined OP2_HIP || defined __HIPCC__
#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>
#define LOP2_VENDOR(cuda, hip) hip
#else
#include <cuda.h>
#include <cuda_runtime.h>
#if __has_include(<nvrtc.h>)
#include <nvrtc.h>
#endif
#define LOP2_VENDOR(cuda, hip) cuda
#endif

#if defined __CUDACC__ || defined __HIPCC__
LOP2_ANNOUNCE(gpu, LOP2_VENDOR(LOP2_USES_CUDA, LOP2_USES_HIP))
#endif

// The runtime.
#define gpuDeviceProp_t LOP2_VENDOR(cudaDeviceProp, hipDeviceProp_t)
#define gpuDeviceSetCacheConfig LOP2_VENDOR(cudaDeviceSetCacheConfig, hipDeviceSetCacheConfig)
#define gpuDeviceSynchronize LOP2_VENDOR(cudaDeviceSynchronize, hipDeviceSynchronize)
#define gpuError_t LOP2_VENDOR(cudaError_t, hipError_t)
#define gpuEventCreateWithFlags LOP2_VENDOR(cudaEventCreateWithFlags, hipEventCreateWithFlags)
#define gpuEventDisableTiming LOP2_VENDOR(cudaEventDisableTiming, hipEventDisableTiming)
#define gpuEventRecord LOP2_VENDOR(cudaEventRecord, hipEventRecord)
#define gpuEventSynchronize LOP2_VENDOR(cudaEventSynchronize, hipEventSynchronize)
#define gpuEvent_t LOP2_VENDOR(cudaEvent_t, hipEvent_t)
#define gpuFree LOP2_VENDOR(cudaFree, hipFree)
#define gpuFreeAsync LOP2_VENDOR(cudaFreeAsync, hipFreeAsync)
#define gpuFuncAttributes_t LOP2_VENDOR(cudaFuncAttributes, hipFuncAttributes)
#define gpuFuncCachePreferL1 LOP2_VENDOR(cudaFuncCachePreferL1, hipFuncCachePreferL1)
#define gpuFuncGetAttributes LOP2_VENDOR(cudaFuncGetAttributes, hipFuncGetAttributes)
#define gpuGetDevice LOP2_VENDOR(cudaGetDevice, hipGetDevice)
#define gpuGetDeviceCount LOP2_VENDOR(cudaGetDeviceCount, hipGetDeviceCount)
#define gpuGetDeviceProperties LOP2_VENDOR(cudaGetDeviceProperties, hipGetDeviceProperties)
#define gpuGetErrorString LOP2_VENDOR(cudaGetErrorString, hipGetErrorString)
#define gpuGetLastError LOP2_VENDOR(cudaGetLastError, hipGetLastError)
#define gpuGetSymbolAddress LOP2_VENDOR(cudaGetSymbolAddress, hipGetSymbolAddress)
#define gpuHostFree LOP2_VENDOR(cudaFreeHost, hipHostFree)
#define gpuHostMalloc LOP2_VENDOR(cudaMallocHost, hipHostMalloc)
#define gpuHostRegister LOP2_VENDOR(cudaHostRegister, hipHostRegister)
#define gpuHostRegisterDefault LOP2_VENDOR(cudaHostRegisterDefault, hipHostRegisterDefault)
#define gpuHostUnregister LOP2_VENDOR(cudaHostUnregister, hipHostUnregister)
#define gpuLaunchKernel LOP2_VENDOR(cudaLaunchKernel, hipLaunchKernel)
#define gpuMalloc LOP2_VENDOR(cudaMalloc, hipMalloc)
#define gpuMallocAsync LOP2_VENDOR(cudaMallocAsync, hipMallocAsync)
#define gpuMemcpy LOP2_VENDOR(cudaMemcpy, hipMemcpy)
#define gpuMemcpyAsync LOP2_VENDOR(cudaMemcpyAsync, hipMemcpyAsync)
#define gpuMemcpyDefault LOP2_VENDOR(cudaMemcpyDefault, hipMemcpyDefault)
#define gpuMemcpyDeviceToHost LOP2_VENDOR(cudaMemcpyDeviceToHost, hipMemcpyDeviceToHost)
#define gpuMemcpyHostToDevice LOP2_VENDOR(cudaMemcpyHostToDevice, hipMemcpyHostToDevice)
#define gpuMemcpyToSymbol LOP2_VENDOR(cudaMemcpyToSymbol, hipMemcpyToSymbol)
#define gpuMemcpyToSymbolAsync LOP2_VENDOR(cudaMemcpyToSymbolAsync, hipMemcpyToSymbolAsync)
#define gpuMemset LOP2_VENDOR(cudaMemset, hipMemset)
#define gpuPeekAtLastError LOP2_VENDOR(cudaPeekAtLastError, hipPeekAtLastError)
#define gpuSetDevice LOP2_VENDOR(cudaSetDevice, hipSetDevice)
#define gpuStreamCreateWithFlags LOP2_VENDOR(cudaStreamCreateWithFlags, hipStreamCreateWithFlags)
#define gpuStreamNonBlocking LOP2_VENDOR(cudaStreamNonBlocking, hipStreamNonBlocking)
#define gpuStreamSynchronize LOP2_VENDOR(cudaStreamSynchronize, hipStreamSynchronize)
#define gpuStreamWaitEvent LOP2_VENDOR(cudaStreamWaitEvent, hipStreamWaitEvent)
#define gpuStream_t LOP2_VENDOR(cudaStream_t, hipStream_t)
#define gpuSuccess LOP2_VENDOR(cudaSuccess, hipSuccess)

// The driver.
#define GPU_SUCCESS LOP2_VENDOR(CUDA_SUCCESS, hipSuccess)
#define gpuDrvFunction_t LOP2_VENDOR(CUfunction, hipFunction_t)
#define gpuDrvGetErrorName LOP2_VENDOR(cuGetErrorName, hipDrvGetErrorName)
#define gpuDrvLaunchKernel LOP2_VENDOR(cuLaunchKernel, hipModuleLaunchKernel)
#define gpuDrvModuleGetFunction LOP2_VENDOR(cuModuleGetFunction, hipModuleGetFunction)
#define gpuDrvModuleLoadData LOP2_VENDOR(cuModuleLoadData, hipModuleLoadData)
#define gpuDrvModule_t LOP2_VENDOR(CUmodule, hipModule_t)
#define gpuDrvResult_t LOP2_VENDOR(CUresult, hipError_t)

// The run-time compiler.
#define GPURTC_SUCCESS LOP2_VENDOR(NVRTC_SUCCESS, HIPRTC_SUCCESS)
#define gpuRtcCompileProgram LOP2_VENDOR(nvrtcCompileProgram, hiprtcCompileProgram)
#define gpuRtcCreateProgram LOP2_VENDOR(nvrtcCreateProgram, hiprtcCreateProgram)
#define gpuRtcDestroyProgram LOP2_VENDOR(nvrtcDestroyProgram, hiprtcDestroyProgram)
#define gpuRtcGetCode LOP2_VENDOR(nvrtcGetCUBIN, hiprtcGetCode)
#define gpuRtcGetCodeSize LOP2_VENDOR(nvrtcGetCUBINSize, hiprtcGetCodeSize)
#define gpuRtcGetErrorString LOP2_VENDOR(nvrtcGetErrorString, hiprtcGetErrorString)
#define gpuRtcGetProgramLog LOP2_VENDOR(nvrtcGetProgramLog, hiprtcGetProgramLog)
#define gpuRtcGetProgramLogSize LOP2_VENDOR(nvrtcGetProgramLogSize, hiprtcGetProgramLogSize)
#define gpuRtcProgram_t LOP2_VENDOR(nvrtcProgram, hiprtcProgram)
#define gpuRtcResult_t LOP2_VENDOR(nvrtcResult, hiprtcResult)

// Stops all ranks if a call of the runtime has failed.
static inline void __cudaSafeCall(gpuError_t status, const char *file, int line) {
  if (status != gpuSuccess) lop2_gpu_failure(file, line, gpuGetErrorString(status));
}

#endif
